"""Shell that runs in a workload's container, on every kind of cluster."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from gpuyard import shell

JUPYTER_LAUNCHER = Path(__file__).with_name("jupyter_launcher.py")
_FIRST_WORD = re.compile(r"\s*([\w./-]+\.(py|sh|ipynb))(?=\s|$)")
_INTERPRETERS = {"py": "python3", "sh": '"$(command -v bash || echo sh)"'}
_EXECUTE_NOTEBOOK = "jupyter nbconvert --to notebook --execute --ExecutePreprocessor.timeout=-1"
SHELL = 'exec "$(command -v bash || echo sh)"'

# $0 is a script, and $1 how often to start it, or 0 for once with no ranks. As process 1 a shell gets only the
# signals that it traps, and its end stops all others.
_SUPERVISE = (Path(__file__).parents[1] / "format_1/templates/supervisor.sh.txt").read_text().removesuffix("\n")


def supervised(script: str, tasks_with_ranks: int = 0) -> list[str]:
    """A container's command. It passes TERM on, and ends with the status of the first task that fails."""
    return ["/bin/sh", "-c", _SUPERVISE, script, str(tasks_with_ranks)]


def runnable(run: str) -> str:
    """`run`, in which a script or an .ipynb can stand first as a program would."""
    if not (found := _FIRST_WORD.match(run)):
        return run
    if found[2] == "ipynb":
        name = f"{Path(found[1]).stem}.${{NODE_RANK:-0}}.nbconvert"
        return f'{_EXECUTE_NOTEBOOK} --output-dir "${{OUTPUT_DIR:-.}}" --output "{name}.ipynb" {run.lstrip()}'
    is_program = f'[ -x "$(command -v {found[1]})" ]'
    return f"$({is_program} || echo {_INTERPRETERS[found[2]]}) {run.lstrip()}"


def visiting(words: Iterable[str]) -> str:
    """The command of `gpuyard exec`, or a shell."""
    return f"exec {runnable(line)}" if (line := shell.join(words)) else SHELL


def python_path(folders: Iterable[str]) -> list[str]:
    """Those that are relative are in the code."""
    paths = [shell.path(path if path.startswith(shell.FULL_PATH_STARTS) else f"$CODE_DIR/{path}") for path in folders]
    return [f'export PYTHONPATH={":".join(paths)}"${{PYTHONPATH:+:$PYTHONPATH}}"'] if paths else []


def jupyter(idle_timeout: int | None, address: str = "0.0.0.0", port: int = 0) -> str:
    """A command, with its here-document. Port 0 takes a free one. It needs GPUYARD_LIVE, a private folder."""
    return f"python3 - {idle_timeout or 0} {address} {port} <<'PYTHON'\n{JUPYTER_LAUNCHER.read_text()}PYTHON"


def secrets_file(values: Mapping[str, str]) -> str:
    return "".join(f"export {name}={shell.quote(value)}\n" for name, value in sorted(values.items()))

"""Shell that runs in a workload's container, on every kind of cluster."""

import re
from collections.abc import Iterable
from pathlib import Path

from gpuyard import shell

_FIRST_WORD = re.compile(r"\s*([\w./-]+\.(py|sh|ipynb))(?=\s|$)")
_INTERPRETERS = {"py": "python3", "sh": '"$(command -v bash || echo sh)"'}
_EXECUTE_NOTEBOOK = "jupyter nbconvert --to notebook --execute --ExecutePreprocessor.timeout=-1"
SHELL = 'exec "$(command -v bash || echo sh)"'

# $0 is a script, and $1 how often to start it, or 0 for once with no ranks. As process 1 a shell gets only the
# signals that it traps, and its end stops all others.
_SUPERVISE = """\
shell=$(command -v bash || echo sh) tasks=
trap 'kill $tasks 2>/dev/null; wait; exit 143' TERM INT
for rank in $(seq 0 $(($1 ? $1 - 1 : 0))); do
    [ "$1" = 0 ] || export LOCAL_RANK=$rank RANK=$((NODE_RANK * $1 + rank))
    "$shell" -ec "$0" &
    tasks="$tasks $!"
done
while [ -n "$tasks" ]; do
    left=
    for task in $tasks; do
        if [ "$1" != 0 ] && kill -0 "$task" 2>/dev/null; then left="$left $task"; else wait "$task" || exit; fi
    done
    tasks=$left
    [ -z "$tasks" ] || sleep 0.2
done"""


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
    launcher = Path(__file__).with_name("jupyter_launcher.py").read_text()
    return f"python3 - {idle_timeout or 0} {address} {port} <<'PYTHON'\n{launcher}PYTHON"

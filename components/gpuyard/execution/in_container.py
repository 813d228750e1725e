"""Shell that runs in a workload's container, on every kind of cluster."""

import re
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

from gpuyard import shell
from gpuyard.execution.script import own_part
from gpuyard.plan.model import AnyWorkload

JUPYTER_LAUNCHER = Path(__file__).with_name("jupyter_launcher.py")
_FIRST_WORD = re.compile(r"\s*([\w./-]+\.(py|sh|ipynb))(?=\s|$)")
_OPENING_OF_A_GUARD = re.compile(r"""(\{ (gpuyard_stage \w+ ([\w./-]|'[^']*'|"'")+; )?)*""")
_INTERPRETERS = {"py": "python3", "sh": '"$(command -v bash || echo sh)"'}
_EXECUTE_NOTEBOOK = "jupyter nbconvert --to notebook --execute --ExecutePreprocessor.timeout=-1"
SHELL = 'exec "$(command -v bash || echo sh)"'


def supervisor() -> str:
    """A script for `sh -c`, whose $0 is a command and whose $1 is the number of tasks with ranks."""
    return own_part("ranks supervise") + 'gpuyard_supervise "$0" "$1"'


def runnable(run: str, guarded: Callable[[str], str] = str) -> str:
    """Lets a script or an .ipynb stand first in `run`, as a program would."""
    if not (found := _FIRST_WORD.match(run)):
        return guarded(run)
    # The guard knows a command by its first word, and names it as it was written.
    whole = guarded(run.lstrip())
    opening = _OPENING_OF_A_GUARD.match(whole)
    assert opening
    return f"{opening[0]}{_starter(found)} {whole[opening.end() :]}"


def _starter(found: re.Match[str]) -> str:
    if found[2] == "ipynb":
        name = f"{Path(found[1]).stem}.${{NODE_RANK:-0}}.nbconvert"
        return f'{_EXECUTE_NOTEBOOK} --output-dir "${{OUTPUT_DIR:-.}}" --output "{name}.ipynb"'
    is_program = f'[ -x "$(command -v {found[1]})" ]'
    return f"$({is_program} || echo {_INTERPRETERS[found[2]]})"


def visiting(words: Iterable[str]) -> str:
    """The command of `gpuyard exec`. With no words it is a shell."""
    return f"exec {runnable(line)}" if (line := shell.join(words)) else SHELL


def without_rendezvous(workload: AnyWorkload) -> list[str]:
    """For `launch: plain` where the container is made with those variables. The user's own stay."""
    shared = ("MASTER_ADDR", "MASTER_PORT", "NNODES", "NODE_RANK")
    names = [*shared, "WORLD_SIZE", "GPUS_PER_NODE", *(f"PET_{name}" for name in (*shared, "NPROC_PER_NODE"))]
    is_plain = getattr(workload.spec, "launch", "") == "plain"
    return [f"unset {' '.join(name for name in names if name not in workload.env)}"] * is_plain


def python_path(folders: Iterable[str]) -> list[str]:
    """A relative folder is taken to be in the code."""
    paths = [shell.path(path if path.startswith(shell.FULL_PATH_STARTS) else f"$CODE_DIR/{path}") for path in folders]
    return [f'export PYTHONPATH={":".join(paths)}"${{PYTHONPATH:+:$PYTHONPATH}}"'] if paths else []


def surroundings(job: AnyWorkload, more_folders: Iterable[str] = ()) -> list[str]:
    """Lines that set a job's PYTHONPATH, and enter the folder that it starts in."""
    spec = job.spec
    folders = [*getattr(spec, "pythonpath", ()), *["$CODE_DIR"] * bool(spec.code and job.notebook), *more_folders]
    starts_in = spec.workdir or ("$CODE_DIR" if spec.code and not job.notebook else "$OUTPUT_DIR")
    return [*python_path(folders), f"cd {shell.path(starts_in)}"]


def jupyter(idle_timeout: int | None, address: str = "0.0.0.0", port: int = 0) -> str:
    """The command that starts JupyterLab. Port 0 takes a free one. GPUYARD_LIVE must name a private folder."""
    return f"python3 - {idle_timeout or 0} {address} {port} <<'PYTHON'\n{JUPYTER_LAUNCHER.read_text()}PYTHON"


def secrets_file(values: Mapping[str, str]) -> str:
    return "".join(f"export {name}={shell.quote(value)}\n" for name, value in sorted(values.items()))

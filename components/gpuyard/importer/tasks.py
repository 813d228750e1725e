"""Converts a launcher and its options to the `launch` key, which says how many copies of the command start."""

import math
import re

from gpuyard.importer import words
from gpuyard.importer.draft import Draft
from gpuyard.importer.launch import Launch

_IN_ALL = ("-n", "--ntasks", "-np", "--np", "--n")
_ON_EACH = ("--ntasks-per-node", "--tasks-per-node", "-ppn", "--ppn", "-npernode", "--npernode")
# gpuyard's own srun reads these.
_SRUN_VARIABLES = {
    "--mpi": "SLURM_MPI_TYPE",
    "--cpu-bind": "SLURM_CPU_BIND",
    "--cpu_bind": "SLURM_CPU_BIND",
    "--mem-bind": "SLURM_MEM_BIND",
    "--gpu-bind": "SLURM_GPU_BIND",
    "--distribution": "SLURM_DISTRIBUTION",
    "--label": "SLURM_LABELIO",
    "-l": "SLURM_LABELIO",
    "--unbuffered": "SLURM_UNBUFFEREDIO",
    "-u": "SLURM_UNBUFFEREDIO",
}
FIRST_NODE_ONLY = '[ "$NODE_RANK" = 0 ] || exit 0'


def place(launch: Launch, line: int, draft: Draft) -> tuple[list[str], int]:
    """Returns lines for `setup`, and how many tasks the script starts in all."""
    nodes, setup = draft.nodes, []
    total = nodes * draft.tasks_per_node if launch.launcher else 1
    for name, value in launch.launcher_options:
        text = words.literal(value) if value else None
        number = int(text) if text and text.isascii() and text.isdigit() and len(text) < 7 else 0
        if name in _IN_ALL and number:
            total = number
        elif name in _IN_ALL and value and words.variables(value) == {"PBS_NGPUS"}:
            total = nodes * draft.gpus or 1
        elif name.endswith("-map-by") and (each := re.match(r"ppr:([1-9][0-9]{0,3}):node", text or "")):
            total = int(each[1]) * nodes
        elif number and (name in _ON_EACH or (name == "-N" and launch.launcher != "srun")):
            total = number * nodes
        elif name in _SRUN_VARIABLES and launch.launcher == "srun":
            setup.append(f"export {_SRUN_VARIABLES[name]}={words.as_shell(value) if value else 1}")
        elif name == "-x" and launch.launcher != "srun" and value:
            launch.variables += filter(None, [words.assignment(value)])
        else:
            shown = f"{name} {words.as_shell(value)}" if value else name
            draft.note(line, f"{launch.launcher}'s `{shown}` is left out: gpuyard starts the tasks from the request.")
    _choose(launch, total, line, draft)
    return setup, total


def _choose(launch: Launch, total: int, line: int, draft: Draft) -> None:
    nodes = draft.nodes
    each = math.ceil(total / nodes)
    if each > 1 and total == nodes * draft.gpus:
        draft.set("launch", "per-gpu", line)
    elif each > 1 or 1 < total < nodes:
        fix = "Start the others in `run`, or set `launch: per-gpu`."
        draft.note(
            line, f"This starts {total} tasks, and gpuyard one on each node or for each GPU: here {nodes}. {fix}"
        )
    elif draft.tasks_per_node > 1 and draft.dialect.launcher:
        draft.note(
            line, f"The command starts once, with the CPUs of all {draft.tasks_per_node} tasks: SLURM_NTASKS differs."
        )
    if total == 1 and nodes > 1:
        draft.note(line, "This runs on the first node only, so `run` starts with a line that ends it on the others.")
    if launch.launcher not in (None, "srun"):
        how = draft.dialect.launcher or "no MPI launcher"
        fix = "Check that the program finds its peers, by RANK, WORLD_SIZE and MASTER_ADDR."
        draft.note(line, f"gpuyard starts the tasks itself, with {how}, in place of {launch.launcher}. {fix}")
    if total > 1 and ">" in launch.redirections:
        draft.note(line, "The redirection is now each task's own, so they may overwrite each other's output.")

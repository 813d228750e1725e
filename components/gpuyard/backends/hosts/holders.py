"""Who holds a host's GPUs. Other people's containers are hidden, but their processes are not."""

from gpuyard.backends.hosts.host import Machine
from gpuyard.interfaces.control import Holder
from gpuyard.plan.model import Request

# The stack's own runs are listed from their notes. A process that can be read and is one of them has this variable.
_PROCESSES = """\
nvidia-smi --query-compute-apps=pid,gpu_uuid --format=csv,noheader 2>/dev/null | while IFS=', ' read -r pid gpu; do
    grep -qsz "^GPUYARD_SAMPLED=.*{mark}" "/proc/$pid/environ" ||
        ps -o user:32=,etimes=,sess=,comm= -p "$pid" | sed "s/^/$gpu /"
done"""


def others_on(machine: Machine, mark: str) -> list[Holder]:
    """The processes of one session count as one workload."""
    sessions: dict[tuple[str, str], list[list[str]]] = {}
    for line in machine.transport.run_short(_PROCESSES.format(mark=mark)).text.splitlines():
        if len(words := line.split(None, 4)) == 5 and words[2].isdecimal():
            sessions.setdefault((words[1], words[3]), []).append(words)
    return [
        Holder(
            user,
            rows[0][4],
            "running",
            Request("job", gpus=len({row[0] for row in rows})),
            max(int(row[2]) for row in rows),
            where=machine.name,
        )
        for (user, _), rows in sessions.items()
    ]

"""A broken rule, before it is given a line in a file or a resource in Pulumi."""

from dataclasses import dataclass

from gpuyard.findings import Severity
from gpuyard.plan.requests import Amount
from gpuyard.spec.units import format_duration, format_memory, whole_if_possible

# Users and scripts refer to these names, so they never change.
RULES: dict[str, tuple[Severity, str]] = {
    "cpus-per-gpu": ("error", "CPUs stay within the site's share for each GPU."),
    "memory-per-gpu": ("error", "Memory stays within the site's share for each GPU."),
    "charged-ratio": ("warning", "The site allows more than a GPU's share, and charges for it."),
    "min-gpus": ("error", "A job asks for at least as many GPUs as the site requires."),
    "missing-account": ("error", "A job names who pays, where the site requires that."),
    "missing-memory": ("warning", "A job asks for memory, where the site's default is too little to work with."),
    "unknown-queue": ("error", "The queue exists."),
    "queue-time": ("error", "The time is within the queue's limit."),
    "queue-nodes": ("error", "The number of nodes is within the queue's limit."),
    "node-size": ("error", "The GPUs, CPUs and memory fit on one of the queue's nodes."),
    "site-trap": ("error", "No directive is one that the site accepts and never satisfies. Some only warn."),
    "gpu-model": ("error", "The queue has the GPU model that is asked for."),
}


@dataclass(frozen=True)
class Violation:
    rule: str
    key: str
    """The stack file's key that is at fault."""
    message: str
    """Follows the workload's name: "asks for ..."."""
    fix: str

    @property
    def severity(self) -> Severity:
        return RULES[self.rule][0]


def as_written(key: Amount, amount: float) -> str:
    """An amount as a stack file takes it."""
    if key == "time":
        return format_duration(int(amount))
    return format_memory(int(amount)) if key == "memory" else str(whole_if_possible(amount))


def in_words(key: Amount, amount: float) -> str:
    noun = {"nodes": " node", "gpus": " GPU", "cpus": " CPU"}.get(key)
    if noun:
        return as_written(key, amount) + noun + ("" if amount == 1 else "s")
    return as_written(key, amount) + (" of memory" if key == "memory" else "")

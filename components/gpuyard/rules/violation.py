"""A broken rule, before it is given a line in a file or a resource in Pulumi."""

from dataclasses import dataclass, replace

from gpuyard.findings import Severity, counted
from gpuyard.plan.requests import Amount
from gpuyard.spec.cluster import Cluster
from gpuyard.spec.units import format_duration, format_memory, whole_if_possible

# Users and scripts refer to these names, so they never change.
RULES: dict[str, tuple[Severity, str]] = {
    "cpus-per-gpu": ("error", "CPUs stay within the site's share for each GPU, or match it where that is exact."),
    "memory-per-gpu": ("error", "Memory stays within the site's share for each GPU."),
    "memory-per-cpu": ("error", "Where memory comes only with CPUs, there are enough of them."),
    "charged-ratio": ("warning", "The site allows more than a GPU's share, and charges for it."),
    "whole-nodes": ("warning", "A job that holds and pays for whole nodes uses all their GPUs."),
    "min-gpus": ("error", "A job asks for at least as many GPUs as the site requires."),
    "missing-account": ("error", "A job names who pays, in the site's form, where the site requires that."),
    "missing-memory": ("warning", "A job asks for memory, where the site's default is too little to work with."),
    "missing-cpus": ("warning", "A job with GPUs asks for CPUs, where the site's profile gives it none with them."),
    "missing-time": ("warning", "A job that leaves the queue to gpuyard gives its time."),
    "unknown-queue": ("error", "The queue exists."),
    "queue-time": ("error", "The time is within the queue's limits for a job of that size."),
    "queue-nodes": ("error", "The number of nodes is within the queue's limits."),
    "queue-gpus": ("error", "The GPUs of all nodes together are within the queue's limit."),
    "gpu-queue": ("error", "A job in a GPU queue asks for a GPU. It only warns if the site has no other queue."),
    "node-size": ("error", "The GPUs, CPUs and memory fit on one node."),
    "gpu-model": ("error", "The site has the GPU model that is asked for."),
    "gpu-memory": ("error", "The site has GPUs with that much memory."),
    "image-gpu": ("error", "The image's CUDA runs on the GPU. It warns if only some GPUs fail, or it may run."),
    "image-driver": ("error", "The driver is new enough for the image's CUDA. It warns where that may run."),
    "required-directive": ("error", "The directives that the site or the queue needs are there, and unchanged."),
    "site-trap": ("error", "No directive is one that the site forbids or never satisfies. Some only warn."),
    "site-lacks": ("error", "The workload needs nothing that can't work at the site, or is banned there."),
    "bare-pod": ("error", "A Pod without a controller is no larger than the site allows. Only in the policy pack."),
    "limit-margin": ("error", "A container's limits stay close to its requests. Only in the policy pack."),
    "quota": ("error", "What `up` starts fits the cluster's quota. With jobs that are only declared, it warns."),
    "gpus-per-user": ("error", "The same for the GPUs that one user may hold."),
    "jobs-per-user": ("error", "The same for the jobs that one user may have in a queue, counting each point."),
    "budget": ("error", "The same for the cluster's `budget`."),
    "allowed-registry": ("error", "An image, and the base of one that is built, is in one of `allowed_registries`."),
    "required-key": ("error", "A job has its `time` and a notebook its `idle_timeout`, where `required_keys` says so."),
    "host-mount": (
        "error",
        "No node's folder is mounted where that is `forbidden`. Elsewhere, a pod's mount of / warns.",
    ),
    "unguarded-service": ("error", "A public service has a `token`, where one without is `forbidden`."),
    "without-gpus": ("error", "A workload with no GPU keeps to `without_gpus`. With no such cap, a large pod warns."),
    "token-in-env": ("error", "No token is typed into `env`. A name that only sounds like one warns."),
    "moving-tag": ("warning", "An image is named by a version, and not by a tag such as `latest`."),
    "no-tls": ("warning", "A notebook's address has TLS."),
}


@dataclass(frozen=True)
class Violation:
    rule: str
    key: str
    """The stack file's key that is at fault, dotted if it is below another."""
    message: str
    """It continues a sentence that starts with the workload's name."""
    fix: str
    fact: str = ""
    """The cluster's key that the violation rests on, dotted."""
    only_warns: bool = False

    @property
    def severity(self) -> Severity:
        return "warning" if self.only_warns else RULES[self.rule][0]


def soften_unconfirmed(found: Violation, cluster: Cluster) -> Violation:
    """A violation only warns if it rests on a fact that the site's profile marks as unconfirmed."""
    if not found.fact or cluster.is_confirmed(found.fact):
        return found
    return replace(found, message=f"{found.message} This fact is second-hand, so check it.", only_warns=True)


def as_written(key: Amount, amount: float) -> str:
    """Formats an amount as it is written in a stack file."""
    if key == "time":
        return format_duration(int(amount))
    return format_memory(int(amount)) if key.endswith("memory") else str(whole_if_possible(amount))


def in_words(key: Amount, amount: float) -> str:
    if noun := {"nodes": "node", "gpus": "GPU", "cpus": "CPU"}.get(key):
        return counted(whole_if_possible(amount), noun)
    return as_written(key, amount) + {"memory": " of memory", "gpu_memory": " of GPU memory"}.get(key, "")

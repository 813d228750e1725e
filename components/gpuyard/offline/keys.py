"""The keys that a kind of cluster can't honour. None is dropped in silence."""

from collections.abc import Iterator
from dataclasses import dataclass

from gpuyard.backends.batch.cluster import BatchKeys
from gpuyard.findings import Finding, Severity
from gpuyard.plan.model import AnyWorkload, WorkloadKind
from gpuyard.spec.cluster import Cluster, Kind, KubernetesKeys
from gpuyard.spec.stack import Entry

_OF_DIRECTIVES = {"requires", "refuses"}
_SSH_KEYS = {"dir", "jump", "transport", "kerberos"}
_FOREIGN_CLUSTER_KEYS: dict[Kind, set[str]] = {
    "kubernetes": {*BatchKeys.model_fields, "needs_account", "hosts", *_OF_DIRECTIVES},
    "slurm": {*KubernetesKeys.model_fields, "pbs", "hosts"},
    "pbs": {*KubernetesKeys.model_fields, "cpus_directive", "gpus_directive", "queue_directive", "hosts"},
    "podman": {*KubernetesKeys.model_fields, *BatchKeys.model_fields, "queues", "needs_account", *_OF_DIRECTIVES}
    - {*_SSH_KEYS, "gpu_resource"},
}


@dataclass(frozen=True)
class Gap:
    """A warning where the work would come out the same without the key, so that one workload suits every kind."""

    keys: str
    kinds: str
    severity: Severity
    fix: str
    workloads: tuple[WorkloadKind, ...] = ("job", "service", "notebook")


_IF_ALONE = "Remove it, unless another cluster needs it."
GAPS = [
    Gap("hosts", "kubernetes slurm pbs", "warning", _IF_ALONE),
    Gap("shm_size", "slurm pbs", "warning", "The job has the node's /dev/shm. " + _IF_ALONE),
    Gap("gpu_memory", "kubernetes podman", "warning", "Name a model, as in `gpus: A100:1`, or a host."),
    Gap("account modules mail directives", "kubernetes podman", "warning", _IF_ALONE),
    Gap("queue", "podman", "warning", _IF_ALONE),
    Gap("queue", "kubernetes", "warning", _IF_ALONE, ("notebook",)),
    Gap("time", "kubernetes podman", "warning", "Use `idle_timeout`.", ("notebook",)),
    Gap("port public start_timeout", "slurm pbs", "warning", "It gets a free port, behind `gpuyard open`."),
    Gap("storage", "slurm pbs", "warning", "Its files stay in `workdir` or `output`. " + _IF_ALONE),
    Gap("run args", "slurm pbs", "error", "Remove it: the job starts the image's JupyterLab.", ("notebook",)),
    Gap("nodes", "slurm pbs", "error", "Remove it, or make it a job.", ("notebook",)),
    Gap("nodes", "kubernetes", "error", "Use a service's `replicas`, or a job.", ("service", "notebook")),
    Gap("venv", "kubernetes podman", "error", "Declare an image with `from` and `pip`."),
    Gap("requeue", "kubernetes podman", "error", "Remove it, and give a `time` that is long enough, or none."),
    Gap("setup teardown", "kubernetes", "error", "A pod has no host to run it on. Put it in `run`."),
    Gap("setup teardown scratch", "podman", "error", "Put it in the image, or make it a job.", ("notebook",)),
    Gap("scratch output pythonpath", "kubernetes", "error", "Remove it. Use `mounts` and `env`.", ("notebook",)),
]


def of_cluster(cluster: Entry[Cluster]) -> Iterator[Finding]:
    kind = cluster.spec.kind
    for key in cluster.spec.model_fields_set & _FOREIGN_CLUSTER_KEYS[kind]:
        cause = f"cluster `{cluster.name}`: `{key}` means nothing on a {kind} cluster."
        fix = "List the machines under `hosts`." if (key, kind) == ("ssh", "podman") else "Remove it."
        yield cluster.origin.at(key).error("unsupported", cause, fix)


def of_workload(workload: AnyWorkload) -> Iterator[Finding]:
    kind = workload.cluster.spec.kind
    written = (getattr(workload, "notebook", None) or workload.spec).model_fields_set
    for gap in GAPS:
        if kind in gap.kinds.split() and workload.request.kind in gap.workloads:
            for key in sorted(written.intersection(gap.keys.split())):
                what = "can't be done" if gap.severity == "error" else "has no effect"
                cause = f"{workload.subject}: `{key}` {what} on a {kind} cluster."
                yield workload.origin.at(key).finding("unsupported", gap.severity, cause, gap.fix)

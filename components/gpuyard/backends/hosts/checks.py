"""What hosts could not do as written."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from gpuyard.backends.hosts import placement
from gpuyard.backends.hosts.cluster import HostKeys, HostsCluster
from gpuyard.findings import Finding, suggest
from gpuyard.interfaces.runtime import runtime_of
from gpuyard.plan.faults import Fault, as_errors
from gpuyard.plan.model import AnyWorkload, Job, Plan, Server
from gpuyard.plan.order import parents_of
from gpuyard.rules.violation import in_words
from gpuyard.spec import ceilings
from gpuyard.spec.workloads import Notebook


def check(plan: Plan) -> Iterator[Finding]:
    for cluster in plan.clusters_of(HostsCluster):
        if not cluster.spec.hosts:
            fix = "Add `hosts: [user@host]`, or `hosts: local` for this machine."
            yield cluster.origin.error("missing-key", f"cluster `{cluster.name}` has no hosts.", fix)
        for host in cluster.spec.hosts:
            here = workloads_on(plan, cluster.name, host)
            yield from _ports(here, host)
            if host.gpus is not None:
                yield from too_many_gpus(gpu_needs_of(here), host.name, len(host.gpus))
    jobs = {job.full_name: job for job in plan.jobs_on(HostsCluster)}
    for job in jobs.values():
        yield from as_errors(job, *_any_workload(job), *_job(job, jobs))
    for server in plan.servers_on(HostsCluster):
        yield from as_errors(server, *_any_workload(server), *_server(server))
        yield from _advice(server)


def workloads_on(plan: Plan, cluster: str, host: HostKeys) -> list[AnyWorkload]:
    return [workload for workload in plan.workloads_of(cluster) if host in placement.hosts_of(workload)]


@dataclass(frozen=True)
class GpuNeed:
    """This is plain data for the plugin, since only a preview may learn how many GPUs a host has."""

    subject: str
    gpus: int
    is_job: bool
    file: str | None = None
    line: int | None = None


def gpu_needs_of(workloads: Sequence[AnyWorkload]) -> list[GpuNeed]:
    return [
        GpuNeed(w.subject, w.request.gpus, w.request.kind == "job", **vars(w.origin.at("gpus").location))
        for w in workloads
        if w.request.gpus
    ]


def too_many_gpus(needs: Sequence[GpuNeed], host: str, present: int) -> Iterator[Finding]:
    """All servers must fit at once. Jobs take turns on the GPUs that the servers leave."""
    holders: list[GpuNeed] = []
    for need in sorted(needs, key=lambda need: need.is_job):
        if need.gpus <= (left := present - sum(holder.gpus for holder in holders)):
            holders += [] if need.is_job else [need]
            continue
        taken = f", and {' and '.join(holder.subject for holder in holders)} will hold {present - left}"
        cause = f"{need.subject} asks for {in_words('gpus', need.gpus)} on {host}, which has {present}"
        cause += f"{taken}." if holders else "."
        waits = need.is_job and need.gpus <= present
        cause += " A run waits until `gpuyard stop` frees enough." * waits
        fix = f"Set `gpus: {left}`, or choose other `hosts`."
        yield Finding("host-gpus", "warning" if waits else "error", need.file, need.line, cause, fix)


def _ports(workloads: Sequence[AnyWorkload], host: HostKeys) -> Iterator[Finding]:
    owners: dict[int, AnyWorkload] = {}
    for workload in workloads:
        port = placement.port_of(workload, placement.hosts_of(workload).index(host))
        if port and (first := owners.setdefault(port, workload)) is not workload:
            cause = f"{workload.subject} and {first.subject} both have the port {port} on {host.name}."
            yield workload.origin.at("port").error("invalid-value", cause, f"Set `port: {max(owners) + 1}`.")


def _any_workload(workload: AnyWorkload) -> Iterator[Fault]:
    names = [host.name for host in workload.on(HostsCluster).hosts]
    if unknown := [name for name in workload.spec.hosts if name not in names]:
        yield "hosts", "unknown-host", f"there is no host `{unknown[0]}`.", suggest(unknown[0], names)
    elif names and (have := len(placement.hosts_of(workload))) < workload.request.nodes:
        key = "replicas" if "replicas" in workload.spec.model_fields_set else "nodes"
        cause = f"it needs {workload.request.nodes} hosts, and has {have}."
        yield key, "queue-nodes", cause, f"Set `{key}: {have}`, or list more `hosts`."
    if workload.request.gpu_model:
        fix = f"Set `gpus: {workload.request.gpus}`, and name the `hosts` that have that model."
        yield "gpus", "gpu-model", "on hosts, GPUs can't be chosen by their model.", fix
    yield from runtime_of(workload.cluster.spec).check_workload(workload)


def _job(job: Job, jobs: dict[str, Job]) -> Iterator[Fault]:
    if job.spec.points > ceilings.PODMAN_POINTS:
        cause = f"it has {job.spec.points:,} points, and a host takes at most {ceilings.PODMAN_POINTS:,}."
        yield "sweep" if job.spec.sweep else "array", "array-size", cause, "Split it, or do several points in each."
    if job.spec.points > 1 and job.request.nodes > 1:
        fix = "Use one node, or declare a job for each point."
        yield "nodes", "unsupported", "on hosts, an array or a sweep can't span nodes.", fix
    for parent in (jobs[name] for name in parents_of(job) if name in jobs):
        if (own := placement.hosts_of(job)) and not any(host in own for host in placement.hosts_of(parent)):
            cause = f"it shares no host with `{parent.name}`, so it can't learn of its end."
            yield "after", "unsupported", cause, "Give them a host in common."


def _server(server: Server) -> Iterator[Fault]:
    spec = server.spec
    if spec.nodes > 1 and getattr(spec, "replicas", 1) != 1:
        yield "replicas", "invalid-value", "it has both `nodes` and `replicas`.", "Keep one of the two."
    if isinstance(spec, Notebook) and spec.idle_timeout and (spec.nodes > 1 or spec.run or spec.args is not None):
        fix = "Remove it, and use `gpuyard stop`."
        yield "idle_timeout", "unsupported", "`idle_timeout` needs one node, and no `run` or `args`.", fix


def _advice(server: Server) -> Iterator[Finding]:
    spec = server.spec
    if "storage" in spec.model_fields_set and spec.storage:
        cause = f"{server.subject}: its `storage` is a folder of the host, whose size has no limit."
        yield server.origin.at("storage").warning("unsupported", cause, "Watch the host's free space.")
    if spec.nodes > 1 and not isinstance(spec, Notebook) and not spec.public and placement.port_of(server, 0):
        cause = f"{server.subject} spans hosts, so it has their network, and its port is open if it binds 0.0.0.0."
        yield server.origin.at("nodes").warning("unsupported", cause, "Make it listen on 127.0.0.1.")

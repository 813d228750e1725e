"""All the checks of a stack, side by side."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from gpuyard.backends.batch import doctor
from gpuyard.backends.hosts import doctor as podman
from gpuyard.backends.hosts import placement
from gpuyard.backends.hosts.cluster import PodmanHost
from gpuyard.backends.hosts.host import Machine
from gpuyard.backends.kubernetes import doctor as kubernetes
from gpuyard.doctor import machine, state, tools
from gpuyard.doctor.check import Check, failed, until_it_fails
from gpuyard.doctor.logins import Logins
from gpuyard.doctor.pulumi import Pulumi
from gpuyard.doctor.registries import Registries, pulled_by
from gpuyard.plan.model import Plan
from gpuyard.remote.host import Host
from gpuyard.spec.cluster import Cluster
from gpuyard.spec.stack import Entry

Checks = Callable[[], Iterable[Check]]


def examine(plan: Plan, stack: str, clusters: Sequence[Entry[Cluster]]) -> Iterator[tuple[str, list[Check]]]:
    """Each subject with its checks, in a fixed order, as soon as it is done. `stack` is Pulumi's name for it."""
    pulumi = Pulumi(plan.stack.file.root, stack)
    registries = Registries(plan, pulumi)
    subjects: dict[str, Checks] = {
        "this machine": partial(tools.check, plan, pulumi),
        f"stack {plan.identity.stack}": partial(state.check, plan, pulumi),
    }
    for name, registry in plan.stack.registries.items():
        subjects[f"registry {name}"] = partial(map, registries.check_login, [registry])
    examiner = _Clusters(plan, registries)
    for cluster in clusters:
        subjects |= examiner.subjects(cluster)
    with ThreadPoolExecutor(len(subjects)) as pool:
        yield from zip(subjects, pool.map(partial(until_it_fails, "login"), subjects.values()), strict=True)


class _Clusters:
    def __init__(self, plan: Plan, registries: Registries) -> None:
        self._plan, self._registries = plan, registries
        self._logins = Logins()

    def subjects(self, cluster: Entry[Cluster]) -> dict[str, Checks]:
        spec, subject = cluster.spec, f"cluster {cluster.name}"
        if spec.kind == "kubernetes":
            return {subject: partial(self._kubernetes, cluster)}
        if spec.is_batch and spec.ssh:
            return {subject: partial(self._batch, cluster)}
        hosts: dict[str, Checks] = {f"{subject}/{h.name}": partial(self._podman, cluster, h) for h in spec.hosts}
        nowhere = failed("login", "It has no address.", f"Give the cluster `{'ssh' if spec.is_batch else 'hosts'}`.")
        return hosts or {subject: lambda: [nowhere]}

    def _images(self, cluster: Entry[Cluster]) -> Iterator[Check]:
        here = (workload for workload in self._plan.workloads if workload.cluster.name == cluster.name)
        return map(self._registries.check_image, pulled_by(here).values())

    def _kubernetes(self, cluster: Entry[Cluster]) -> Iterator[Check]:
        servers = [server for server in self._plan.servers if server.cluster.name == cluster.name]
        jobs = [job for job in self._plan.jobs if job.cluster.name == cluster.name]
        yield from kubernetes.check(cluster.spec, servers, jobs)
        yield from self._images(cluster)

    def _batch(self, cluster: Entry[Cluster]) -> Iterator[Check]:
        transport = self._logins.to(Host.of(cluster.spec))
        jobs = [job for job in self._plan.jobs if job.cluster.name == cluster.name]
        yield from machine.check_login(transport)
        yield from until_it_fails("folder", partial(machine.check_folder, transport, cluster.spec.dir))
        yield from doctor.check(transport, cluster.spec, jobs)
        yield from self._images(cluster)

    def _podman(self, cluster: Entry[Cluster], spec: PodmanHost) -> Iterator[Check]:
        host = Host.among(cluster.spec, spec)
        transport = self._logins.to(host)
        # In the home folder, so that a faulty `dir` hides no other check.
        target = Machine(spec.name, host, transport, "~", spec.address, spec.gpus, cluster.spec.gpu_resource)
        here = [w for w in self._plan.workloads if w.cluster.name == cluster.name and spec in placement.hosts_of(w)]
        yield from machine.check_login(transport)
        yield from until_it_fails("folder", partial(machine.check_folder, transport, spec.dir or cluster.spec.dir))
        yield from until_it_fails("runtime", partial(podman.check, target, here, self._registries))

"""Runs all the checks of a stack in parallel."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from gpuyard.doctor import state, tools
from gpuyard.doctor.check import Check, catching_failure, failed
from gpuyard.doctor.examiner import Checks, Examiner
from gpuyard.doctor.pulumi import Pulumi
from gpuyard.doctor.registries import Registries
from gpuyard.interfaces.backend import backend_of
from gpuyard.plan.model import Plan
from gpuyard.spec.cluster import Cluster
from gpuyard.spec.stack import Entry


def examine(plan: Plan, stack: str, clusters: Sequence[Entry[Cluster]]) -> Iterator[tuple[str, list[Check]]]:
    """Yields each subject with its checks, in a fixed order, once done. `stack` is Pulumi's name for the stack."""
    pulumi = Pulumi(plan.stack.file.root, stack)
    registries = Registries(plan, pulumi)
    subjects: dict[str, Checks] = {
        "this machine": partial(tools.check, plan, pulumi),
        f"stack {plan.identity.stack}": partial(state.check, plan, pulumi),
    }
    for name, registry in plan.stack.registries.items():
        subjects[f"registry {name}"] = partial(map, registries.check_login, [registry])
    examiner = Examiner(plan, registries)
    for cluster in clusters:
        subjects |= _subjects(cluster, examiner)
    with ThreadPoolExecutor(len(subjects)) as pool:
        yield from zip(subjects, pool.map(partial(catching_failure, "login"), subjects.values()), strict=True)


def _subjects(cluster: Entry[Cluster], examiner: Examiner) -> dict[str, Checks]:
    if cluster.spec.lacks_an_address:
        fix = f"Give the cluster `{cluster.spec.capabilities.login_key}`."
        return {f"cluster {cluster.name}": lambda: [failed("login", "It has no address.", fix)]}
    machines = backend_of(cluster.spec.kind).doctor(cluster, examiner)
    return {f"cluster {name}": checks for name, checks in machines.items()}

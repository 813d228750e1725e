"""The checks of this machine: the programs that the stack needs, and no others."""

import re
import shutil
from collections.abc import Iterator

from gpuyard import kinds
from gpuyard.doctor.check import Check, failed, ok
from gpuyard.doctor.pulumi import Pulumi
from gpuyard.interfaces.backend import backend_of
from gpuyard.interfaces.runtime import runtime_for
from gpuyard.plan.model import Plan
from gpuyard.sites.gpu_tables import dotted, version
from gpuyard.version import OLDEST_PULUMI

_GET_PULUMI = "Run `curl -fsSL https://get.pulumi.com | sh`, and add ~/.pulumi/bin to PATH."
_OR_ELSEWHERE = "or give the image a `build_on` host."
# Each has its programs, of which the first names it, then what needs it, and the fix.
_TOOLS = [
    (["kubectl"], "A Kubernetes cluster", "Install it: https://kubernetes.io/docs/tasks/tools/"),
    (["ssh"], "A cluster that is not `local`", "Install OpenSSH's client."),
    (
        ["podman", "docker"],
        "An image that is built here",
        f"Install Docker or Podman (https://podman.io/docs/installation), {_OR_ELSEWHERE}",
    ),
    (
        ["apptainer", "singularity"],
        "A SIF that is made here",
        f"Install it or Singularity, set the cluster's `sif`, {_OR_ELSEWHERE}",
    ),
]


def check(plan: Plan, pulumi: Pulumi) -> Iterator[Check]:
    yield _pulumi(pulumi)
    needed = set(_needed(plan))
    for programs, user, fix in _TOOLS:
        if (name := programs[0]) in needed:
            path = next(filter(None, map(shutil.which, programs)), None)
            yield ok(name, path) if path else failed(name, f"{user} needs it, and it is not on PATH.", fix)


def _pulumi(pulumi: Pulumi) -> Check:
    if not shutil.which("pulumi"):
        return failed("pulumi", "It is not on PATH.", _GET_PULUMI)
    answer = pulumi.ask("version")
    found = re.search(r"\d+\.\d+\.\d+", answer.text)
    if answer.status:
        return failed("pulumi", f"It doesn't start: {answer.complaint}.", _GET_PULUMI)
    if found and version(found[0]) < OLDEST_PULUMI:
        return failed("pulumi", f"{found[0]} is older than {dotted(OLDEST_PULUMI)}.", _GET_PULUMI)
    return ok("pulumi", answer.text or "of an unknown version")


def _needed(plan: Plan) -> Iterator[str]:
    for cluster in (entry.spec for entry in plan.stack.clusters.values()):
        # What runs on a cluster's own machines is checked there, also where that is this machine.
        if not cluster.addresses:
            yield from backend_of(cluster.kind).local_programs(cluster)
        if set(cluster.addresses) - {"local"}:
            yield "ssh"
    for built in plan.images.values():
        yield "podman" if built.recipe.spec.build_on in (None, "local") else "ssh"
    for workload in plan.workloads:
        if kinds.KINDS[workload.cluster.spec.kind].runtime:
            yield from runtime_for(workload).local_programs(workload)

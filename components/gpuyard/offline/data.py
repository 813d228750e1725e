"""What is amiss with declared data, and with a workload's use of it."""

import re
from collections.abc import Iterator

from gpuyard import shell
from gpuyard.findings import Finding
from gpuyard.plan.data import Data
from gpuyard.plan.model import AnyWorkload, Plan
from gpuyard.spec.cluster import SshCluster

_TYPED_CREDENTIAL = re.compile(r"(?i)//[^/@:]*:(?!\$\{)[^/@]+@|[?&][\w-]*(token|signature|sig|key|password)=(?!\$\{)")


def check(plan: Plan) -> Iterator[Finding]:
    used = {each.name: each for workload in plan.workloads for each in workload.data}
    for name, entry in plan.stack.data.items():
        if name in used:
            yield from _declaration(used[name])
        elif all(each.all_are_valid for each in (plan.stack.jobs, plan.stack.notebooks, plan.stack.services)):
            cause = f"data `{name}` goes to no cluster, since nothing uses it."
            yield entry.origin.warning("unused-data", cause, f"Add `data: {name}` to a workload.")
    for workload in plan.workloads:
        yield from _use(workload) if workload.data else ()
    for cluster in plan.clusters_of(SshCluster):
        written = cluster.spec.data_dir
        if written and (not written.startswith(shell.FULL_PATH_STARTS) or set(written) & set(",:\\")):
            fix = "Start it with /, ~ or a variable, and use no comma, colon or backslash."
            yield cluster.origin.at("data_dir").error("invalid-value", f"`{written}` is no folder to mount.", fix)


def _declaration(data: Data) -> Iterator[Finding]:
    if data.spec.path and not data.local_path.exists():
        # A clone, as in a pull request's check, seldom has the data.
        cause = f"{data.subject}: there is no {data.spec.path} on this machine, so `up` would refuse."
        yield data.origin.at("path").warning("missing-file", cause, "Its path starts from the project's folder.")
    if _TYPED_CREDENTIAL.search(data.spec.url or ""):
        cause = f"{data.subject}: its URL has a password or a token, and Pulumi copies this file into its history."
        yield data.origin.at("url").warning("plain-secret", cause, "Make that part a secret, and write ${NAME} for it.")


def _use(workload: AnyWorkload) -> Iterator[Finding]:
    first: dict[str, Data] = {}
    for index, data in enumerate(workload.data):
        origin = workload.origin.at("data", index)
        for other in {first.setdefault(key, data).name for key in (data.variable, data.place)} - {data.name}:
            cause = f"{workload.subject}: `{other}` and `{data.name}` would have the same variable or model's name."
            yield origin.error("duplicate-name", cause, "Rename one, or give each to a workload of its own.")
        if data.spec.stage and workload.cluster.spec.stages_archives and not getattr(workload.spec, "scratch", None):
            cause = f"{workload.subject}: {data.subject} has `stage: node`, which needs a disk on the node."
            yield origin.error("missing-key", cause, "Give it `scratch`, with room for the data.")

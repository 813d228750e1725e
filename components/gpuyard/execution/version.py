"""A workload's version. It hashes what the user declared and the artifacts that it names, and nothing of ours.

So neither our shell, nor a default, nor a built-in site profile can resubmit a job or restart a server in an upgrade.
"""

from dataclasses import asdict, replace
from functools import cache
from pathlib import Path
from typing import Any

from gpuyard import kinds, sites
from gpuyard.execution.needs import Artifacts
from gpuyard.findings import Origin
from gpuyard.plan.gpu_types import site_word
from gpuyard.plan.model import AnyWorkload, BuiltImage, Recipe
from gpuyard.plan.requests import complete
from gpuyard.plan.short_hash import short_hash
from gpuyard.spec.cluster import Cluster

# The rules and the commands read the first of these. The rest count through what they lead to, as `env_file` does.
_NOT_THE_WORK = (
    "waive cuda submit max_parallel rehearse ports ready schedule"
    " start_timeout cluster hosts replicas storage env env_file mounts code"
)


def declared_version(workload: AnyWorkload, artifacts: Artifacts, *placement: object) -> str:
    """`placement` is whatever else the back end starts the workload with."""
    spec, cluster, image = workload.spec, workload.cluster.spec, workload.image
    keys = sorted({*cluster.capabilities.honoured[workload.request.kind].split()} - {*_NOT_THE_WORK.split()})
    source = image.recipe if isinstance(image, BuiltImage) else image
    contents: dict[str, object] = {
        "image": artifacts.image_version(source) if isinstance(source, Recipe) else None,
        "code": spec.code and workload.request.kind == "job" and artifacts.code_version(workload),
        "artifacts": kinds.KINDS[cluster.kind].runtime and [made.id for made in artifacts.of(workload).all],
    }
    contents |= {"data": [made.id for made in artifacts.data(workload)]} if workload.data else {}
    contents |= {"script": workload.script.text} if workload.script else {}
    contents |= {"lists_points": True} if getattr(spec, "lists_points", False) else {}
    site = _built_in(cluster.kind, str(cluster.site).lower())
    own = _beyond(_given_by(cluster, workload, workload.env), _given_by(site, workload, site.env))
    mounts = [(m.volume.claim, m.volume.path, m.subfolder, m.target, m.read_only) for m in workload.mounts]
    return short_hash(str(workload.identity), spec.changed_keys(*keys), contents, own, mounts, placement)


@cache
def _built_in(kind: str, site: str) -> Cluster:
    """The cluster as it would be if the user had declared only its kind and its built-in site."""
    keys = {"kind": kind, "site": site if site in sites.built_in() else None}
    return sites.read_cluster(site, keys, Origin(), Path()).spec


def _given_by(cluster: Cluster, workload: AnyWorkload, env: dict[str, str]) -> dict[str, Any]:
    """All that reaches the workload from this cluster's keys."""
    spec = workload.spec
    written: dict[str, Any] = {"cpus": spec.cpus, "memory_mib": spec.memory}
    if workload.request.kind == "job":
        account = getattr(spec, "account", None) or cluster.scheduler_keys.account
        written |= {"time_s": getattr(spec, "time", None), "queue": getattr(spec, "queue", None), "account": account}
    request = complete(replace(workload.request, **written), cluster)
    ignored = {*Cluster.model_fields, *cluster.capabilities.keys_beside_the_work.split()}
    ignored |= set() if getattr(spec, "scratch", None) else {"scratch"}
    return {
        **cluster.model_dump(mode="json", exclude=ignored),
        "request": {key: value for key, value in asdict(request).items() if key in written},
        "queue": cluster.queue_or_cluster(request.queue).changed_keys("name", "directives", "modules"),
        "gpu_type": site_word(replace(workload, cluster=replace(workload.cluster, spec=cluster), request=request)),
        "image": cluster.images.get(spec.image or ""),
        "assigns_memory": cluster.assigns_memory,
        "env": env,
    }


def _beyond(own: Any, given: Any) -> Any:
    """The parts of `own` that are not as they were given."""
    if not (isinstance(own, dict) and isinstance(given, dict)):
        return own
    return {key: _beyond(own.get(key), given.get(key)) for key in own | given if own.get(key) != given.get(key)}

"""A script for a scheduler or a Podman host, which is checked by the request stored with it."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import PurePosixPath

from pydantic import TypeAdapter

from gpuyard import rules
from gpuyard.findings import GpuyardError
from gpuyard.interfaces.scheduler import schedulers
from gpuyard.plan.directives import in_force
from gpuyard.plan.model import Request
from gpuyard.plan.policy_context import ScriptContext
from gpuyard.plan.requests import complete, fits
from gpuyard.policy import sites
from gpuyard.policy.inputs import Resource
from gpuyard.policy.sites import Site
from gpuyard.policy.subject import Subject
from gpuyard.provider.schema import FileInputs
from gpuyard.rules import Violation, hygiene
from gpuyard.rules.totals import Demand
from gpuyard.spec.cluster import Cluster, kinds_with

_DIRECTIVES = {kind: re.compile(rf"^{each.directive_mark}\b", re.M) for kind, each in schedulers().items()}
_WITH_SCRIPTS = set(kinds_with("dir"))
_VARIABLE = re.compile(r"""(?:^export |--env[ =])['"]?(\w+)=(.*)""", re.M)
_REQUEST = TypeAdapter(Request)


def is_script(resource: Resource) -> bool:
    if resource.type != FileInputs.token:
        return False
    return PurePosixPath(resource.props.get("path") or "").parent.name == "jobs" or bool(resource.props.get("request"))


class Script(Subject):
    def __init__(self, resource: Resource) -> None:
        props = resource.props
        if not props.get("request"):
            cause = "it is a job's script, and carries no request that a preview can read."
            raise GpuyardError(cause, "Declare it as a job.")
        self._text: str = props.get("content") or ""
        self._cluster: str | None = props.get("cluster") or None
        self._request = _REQUEST.validate_python(props["request"])
        self._context = ScriptContext.model_validate(props["request"].get("context", {}))
        self.job, self.waivers = PurePosixPath(props.get("path") or resource.name).stem, self._context.waive
        # A script with Slurm's directives is for Slurm, whatever its provider is said to be.
        self.kinds = {kind for kind, directive in _DIRECTIVES.items() if directive.search(self._text)}
        stated = resource.provider.get("kind")
        self.kinds |= {stated} if stated in _WITH_SCRIPTS else set()
        self.kinds = self.kinds or _WITH_SCRIPTS
        self._is_for_hosts = not self.kinds & _DIRECTIVES.keys()

    def own_sites(self) -> list[Site]:
        return sites.of_a_script(self._cluster)

    def violations(self, site: Site) -> Iterator[Violation]:
        request = self._request_for(site)
        yield from rules.check_request(request, site.cluster)
        if site.is_enforced and request.cuda:
            yield from rules.check_request(replace(request, cuda=None), site.cluster)
        yield from hygiene.moving_tag(request.image or "")
        for name, value in _VARIABLE.findall(self._text):
            # In shell, a name that merely sounds like a secret may well be set from one.
            yield from (found for found in hygiene.typed_tokens({name: value}, "env") if found.severity == "error")

    def demand(self, site: Site) -> Demand:
        is_server = self._is_for_hosts and self._request.kind != "job"
        after = [f"{name}@{self._cluster}" for name in self._context.after]
        return Demand(f"{self.job}@{self._cluster}", self._request_for(site), is_server, after, self._context.is_sweep)

    def repeats(self, other: Subject) -> bool:
        """Each host has a script, which carries the request of them all."""
        is_on_one_host = self._request.nodes == 1 and self._request.kind != "job"
        if not isinstance(other, Script) or not self._is_for_hosts or is_on_one_host:
            return False
        return (self.job, self._cluster, self._request) == (other.job, other._cluster, other._request)

    def _request_for(self, site: Site) -> Request:
        request, cluster = self._request, site.cluster
        queue = self._queue_in(cluster) if site.is_enforced else request.queue
        request = complete(replace(request, queue=queue), cluster)
        if (present := self._context.directives) is None:
            return request
        # What the profile would have added is not in a script that was rendered without it.
        implied = in_force(replace(request, directives={}), cluster)
        own = {name: value for name, value in present.items() if implied.get(name) != value}
        return replace(request, directives=dict.fromkeys(implied.keys() - present.keys(), False) | own)

    def _queue_in(self, cluster: Cluster) -> str | None:
        """Finds the queue by its name in the scheduler, which several queues of a profile may share."""
        scheduler_name, present = self._context.scheduler_queue or self._request.queue, self._context.directives or {}
        named = [key for key, queue in cluster.queues.items() if (queue.name or key) == scheduler_name]

        def distance(key: str) -> tuple[bool, ...]:
            queue = cluster.queues[key]
            differs = any(present.get(name.lstrip("-")) != value for name, value in queue.directives.items())
            return differs, key != self._request.queue, not fits(self._request, queue)

        return min(named, key=distance, default=None if scheduler_name == "none" else scheduler_name)

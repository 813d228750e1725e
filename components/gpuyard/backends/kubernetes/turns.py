"""Keeping what a stack holds at once within its limits. What doesn't fit is a suspended Job until it does."""

import json
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from gpuyard.backends.kubernetes import names, pod_agent
from gpuyard.backends.kubernetes.cluster import KubernetesCluster
from gpuyard.backends.kubernetes.kubectl import Kubectl
from gpuyard.backends.kubernetes.objects import Manifest
from gpuyard.findings import GpuyardError
from gpuyard.rules.holding import ceilings_of
from gpuyard.rules.violation import as_written

Ceilings = list[dict[str, Any]]
"""These are in the form that the pod's agent reads."""


def ceilings_for(cluster: KubernetesCluster, waived: Collection[str] = ()) -> Ceilings:
    others = [each for each in (*cluster.pooled, cluster.profile) if isinstance(each, KubernetesCluster)]
    gpus = sorted({name for each in (cluster, *others) for name in each.gpu_resource_names})
    return [
        {
            "words": f"`{each.fact}` is {as_written(each.key, each.most)}",
            "resources": {"gpus": gpus, "cpus": ["cpu"]}.get(each.key, ["memory"]),
            "most": each.most * (1024**2 if each.key == "memory" else 1),
            "only_queue": each.only_queue,
            "exempt_queues": list(each.exempt_queues),
        }
        for each in ceilings_of(cluster, waived)
    ]


@dataclass(frozen=True)
class Turns:
    kubectl: Kubectl
    stack_label: str
    ceilings: Ceilings

    @property
    def limits(self) -> dict[str, Any] | None:
        own = {
            "stack": self.stack_label,
            "claim": names.claim_of_the_stack(self.stack_label),
            "ceilings": self.ceilings,
        }
        return own if self.ceilings else None

    def of(self, subject: str, holder: Manifest) -> "Turns":
        """Keeps the ceilings that count this Job or Deployment, and raises if it alone is over one."""
        if reason := pod_agent.lack_of_room([holder], [], self.ceilings):
            raise GpuyardError(f"{subject} is too large ever to start, since {reason}.", "Ask for less.")
        return Turns(self.kubectl, self.stack_label, [each for each in self.ceilings if pod_agent.share(holder, each)])

    def take(self, holders: Sequence[Manifest]) -> str | None:
        """Returns why they must wait, or None once they count as started."""
        return pod_agent.take_turn(self._ask, list(holders), self.limits) if self.ceilings else None

    def beside_live_runs(self, servers: Sequence[Manifest]) -> str | None:
        jobs = pod_agent.holders(self._ask, self.stack_label, [])[1] if self.ceilings else []
        return pod_agent.lack_of_room(list(servers), jobs, self.ceilings) if jobs else None

    def start(self, name: str, queue: str) -> None:
        pod_agent.start(self._ask, name, queue)

    def queue_or_default(self, queue: str | None) -> str:
        """Kueue gives its default queue only to a new Job that names none, and a held one does name one."""
        # A user may lack the right to see the queues.
        with suppress(GpuyardError):
            if not queue and (api := self._ask("/apis/kueue.x-k8s.io")):
                default = f"/apis/{api['preferredVersion']['groupVersion']}/{{}}/localqueues/default"
                return "default" if self._ask(default) else ""
        return queue or ""

    def _ask(self, path: str, patch: object = None) -> Any:
        if patch is None:
            return self.kubectl.raw(path.format(f"namespaces/{self.kubectl.resolved_namespace()}"))
        try:
            return self.kubectl.run("patch", *path.split("/")[-2:], "--type=merge", f"--patch={json.dumps(patch)}")
        except GpuyardError as error:
            if "(Conflict)" in error.cause or "(NotFound)" in error.cause:
                return None
            raise

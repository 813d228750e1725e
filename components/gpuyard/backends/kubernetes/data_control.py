"""What the commands do with a stack's data on Kubernetes."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property

from gpuyard.backends.kubernetes import data, data_pods, names, objects
from gpuyard.backends.kubernetes.cluster import KubernetesCluster
from gpuyard.backends.kubernetes.objects import Known
from gpuyard.backends.kubernetes.runs import Runs
from gpuyard.backends.maker import Maker
from gpuyard.execution.needs import Artifacts
from gpuyard.findings import GpuyardError
from gpuyard.plan.model import Identity, Job
from gpuyard.provider.schema import KubernetesDataInputs, Settings
from gpuyard.storage.data.store import Store


@dataclass(frozen=True)
class DataControl:
    cluster: KubernetesCluster
    identity: Identity
    runs: Runs
    artifacts: Artifacts

    @cached_property
    def _home(self) -> data.Home:
        return data.home_of(self.cluster, self.identity)

    def noted(self) -> dict[str, str]:
        return data_pods.noted_versions(self.runs.kubectl, self._home.claim, self.runs.stack_label)

    def versions(self, job: Job) -> dict[str, str]:
        noted, links = self.noted(), zip(job.data, self.artifacts.data(job), strict=True)
        return {each.name: noted.get(link.id, "") for each, link in links}

    def provide(self, job: Job, known: Known, maker: Maker) -> None:
        versions = self.versions(job)
        place = {"namespace": self.runs.kubectl.resolved_namespace(), "stack_label": self.runs.stack_label}
        for each in (each for each in job.data if not versions[each.name]):
            maker.say(f"Bringing {each.subject}.")
            inputs = data_pods.inputs_for(each, job, known, self.artifacts) | maker.source_of(each) | place
            maker.make(KubernetesDataInputs.token, inputs, Settings(context=self.cluster.context))

    @contextmanager
    def store(self) -> Iterator[Store]:
        """Its pod is the one that last filled the volume."""
        if not (spec := data_pods.noted_pod(self.runs.kubectl, self._home.claim, self.runs.stack_label)):
            raise GpuyardError("The stack has no data on the cluster.", f"Run `pulumi up -s {self.identity.stack}`.")
        with data_pods.reached(self.runs, spec) as transport:
            yield data_pods.store_in(transport, self._home.folder, data_pods.links_of(self.identity))

    def clean(self, dry_run: bool) -> list[str]:
        kubectl, label = self.runs.kubectl, self.runs.stack_label
        if not (noted := data_pods.noted_versions(kubectl, self._home.claim, label)):
            return []
        ours = kubectl.get("cronjobs,deployments,jobs", f"--selector={names.STACK_LABEL}={label}")
        used = data_pods.links_in([each for each in ours if not _has_ended(each)])
        with self.store() as store:
            removed = store.clean(used, dry_run)
        if not dry_run:
            data_pods.note(kubectl, self._home.claim, label, dict.fromkeys(noted.keys() - used))
        return [path.replace(f"{data_pods.MOUNTED_AT}/", f"{self._home.claim}/", 1) for path in removed]


def _has_ended(made: objects.Manifest) -> bool:
    conditions = made.get("status", {}).get("conditions", []) if made["kind"] == "Job" else []
    return any(each["type"] in ("Complete", "Failed") for each in conditions)

"""What a run was made of, in a ConfigMap. Unlike its Jobs, no one has a reason to delete that."""

import json
from dataclasses import dataclass, replace

from gpuyard.backends.kubernetes import names, run_manifests
from gpuyard.backends.kubernetes.kubectl import KubernetesObject
from gpuyard.backends.kubernetes.objects import Manifest
from gpuyard.backends.kubernetes.ownership import label
from gpuyard.backends.kubernetes.recipe import ANNOTATION
from gpuyard.execution.declaration import Declaration
from gpuyard.execution.notes import Notes
from gpuyard.execution.run import Run

ROLE = "record"
CODE_LABEL = "gpuyard/code"
DELETED = "its Job was deleted"


@dataclass(frozen=True)
class Recorded:
    config_map: KubernetesObject

    @property
    def key(self) -> tuple[str, str]:
        return str(label(self.config_map, names.WORKLOAD_LABEL)), str(label(self.config_map, names.RUN_LABEL))

    @property
    def declaration(self) -> Declaration | None:
        return Declaration.read(self.config_map["data"]["record.json"])

    @property
    def cron_job(self) -> Manifest:
        """The run was made from this."""
        return dict(json.loads(self.config_map["data"]["job.json"]))

    def without_its_jobs(self) -> Run:
        made, image = self.declaration, run_manifests.pod_of(self.cron_job)["containers"][0]["image"]
        facts = {"token": made.token if made else "", "output": self.config_map["data"]["output"]}
        return Run(*self.key, "unknown", DELETED, digest=image.partition("@")[2] or None, **facts)


def records_in(listing: list[KubernetesObject]) -> list[Recorded]:
    return [Recorded(item) for item in listing if item["kind"] == "ConfigMap" and label(item, names.ROLE_LABEL) == ROLE]


def code_of(cron_job: Manifest) -> str | None:
    volumes = run_manifests.pod_of(cron_job).get("volumes", [])
    mounted = (volume["configMap"]["name"] for volume in volumes if "configMap" in volume)
    return next((name for name in mounted if name.startswith("code.")), None)


def config_map(cron_job: Manifest, run: int, record: str, output: str) -> Manifest:
    metadata = cron_job["metadata"]
    labels = {key: metadata["labels"][key] for key in (names.MANAGER_LABEL, names.STACK_LABEL, names.WORKLOAD_LABEL)}
    labels |= {names.RUN_LABEL: str(run), names.ROLE_LABEL: ROLE}
    labels |= {CODE_LABEL: code} if (code := code_of(cron_job)) else {}
    annotations = {key: value for key, value in metadata["annotations"].items() if key == ANNOTATION}
    kept = {"name": metadata["name"], "labels": metadata["labels"], "annotations": annotations}
    template = {"metadata": kept, "spec": {"jobTemplate": cron_job["spec"]["jobTemplate"]}}
    return {
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {"name": f"{metadata['name']}.run{run}", "labels": labels},
        "immutable": True,
        "data": {"record.json": record, "job.json": json.dumps(template), "output": output},
    }


def with_notes(run: Run, notes: Notes | None) -> Run:
    """Its pods have left on the volume what became of a run whose Jobs are gone."""
    if notes is None or notes.token != run.token:
        return run
    if notes.all_ended:
        code = next(filter(None, notes.statuses), 0)
        run = replace(run, state="failed" if code else "succeeded", exit_code=code, reason=notes.progress)
    return replace(notes.with_facts(run), output=run.output)

"""What outlives its workload for as long as a run needs it: code, images, and a job's Secrets and Service."""

import json
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from gpuyard.backends.kubernetes import code, names, objects, records
from gpuyard.backends.kubernetes.cluster import KubernetesCluster
from gpuyard.backends.kubernetes.kubectl import Kubectl, KubernetesObject, selector_text
from gpuyard.backends.kubernetes.run_state import runs_in
from gpuyard.execution.needs import Artifacts
from gpuyard.execution.servers import secret_names
from gpuyard.plan.model import Plan

# Only names are printed, so no secret's value leaves kubectl.
_ADDRESSES = (
    '--output=go-template={{range .items}}{{$name := printf "%s/%s" .kind .metadata.name}}{{$name}} '
    '{{if eq .kind "Secret"}}{{if eq .type "Opaque"}}{{range $key, $_ := .data}}{{$name}}/{{$key}} {{end}}'
    "{{end}}{{end}}{{end}}"
)


@dataclass(frozen=True)
class Unused:
    """Each address is `kind/name` or `secret/name/key`."""

    free: list[str]
    held: list[str]
    """A queued or running run still needs these."""


def declared_in(plan: Plan, artifacts: Artifacts) -> list[str]:
    """Lists what the plan needs on all its Kubernetes clusters, since two of them may be one namespace."""
    jobs, servers = plan.jobs_on(KubernetesCluster), plan.servers_on(KubernetesCluster)
    found = [f"configmap/{name}" for workload in (*servers, *jobs) if (name := code.name_of(workload, artifacts))]
    for job in jobs:
        secret, keys = f"secret/{names.secret_name(job)}", secret_names(job)
        registry = objects.registry_of(job)
        found += [secret, *(f"{secret}/{key}" for key in keys)] if keys else []
        found += [f"secret/{names.pull_secret_name(job)}"] if registry and not registry.pull_secret else []
        found += [f"service/{names.nodes_name(job)}"] if job.request.nodes > 1 else []
    return sorted(set(found))


@dataclass(frozen=True)
class Leftovers:
    kubectl: Kubectl
    stack_label: str

    def unused(self, keep: Collection[str] = (), going: str | None = None, with_kept_code: bool = False) -> Unused:
        """`going` names a CronJob that is about to be deleted, so its needs don't count."""
        ours = selector_text({names.STACK_LABEL: self.stack_label})
        kept = f"{ours},{names.ROLE_LABEL} in (code,{names.SUPPORT_ROLE})"
        listed = self.kubectl.run("get", "configmaps,secrets,services", kept, _ADDRESSES).split()
        spare = {f"{kind.lower()}/{rest}" for kind, _, rest in (word.partition("/") for word in listed)} - {*keep}
        found = self.kubectl.get("cronjobs,deployments,jobs,pods", ours) if spare else []
        for item in found:
            kind, metadata = item["kind"], item["metadata"]
            is_going = metadata.get("deletionTimestamp") or (kind == "CronJob" and metadata["name"] == going)
            if kind in ("CronJob", "Deployment") and not is_going:
                spare -= {*needs_of(item)}
        if any(address.startswith("configmap/") for address in spare):
            # `rerun` and `diff` need the code of every run that has a record.
            of_records = f"--output=jsonpath={{..labels.{records.CODE_LABEL}}}"
            kept_code = self.kubectl.run("get", "configmaps", f"{ours},{records.CODE_LABEL}", of_records).split()
            spare -= {f"configmap/{name}" for name in kept_code if not with_kept_code}
        held = spare & {address for job in _live_jobs(found) for address in needs_of(job)}
        # A key isn't listed if its whole Secret is.
        free, staying = ([a for a in sorted(part) if a.rpartition("/")[0] not in part] for part in (spare - held, held))
        return Unused(free, staying)

    def held_images(self) -> set[str]:
        """Returns the images that a queued or running run may yet pull."""
        found = self.kubectl.get("jobs,pods", selector_text({names.STACK_LABEL: self.stack_label}))
        return {each["image"] for job in _live_jobs(found) for each in job["spec"]["template"]["spec"]["containers"]}

    def remove(self, addresses: Collection[str]) -> None:
        if whole := [address for address in addresses if address.count("/") == 1]:
            self.kubectl.run("delete", *whole, "--ignore-not-found")
        for secret, _, key in (address.rpartition("/") for address in addresses if address not in whole):
            self.kubectl.run("patch", secret, "--type=merge", f"--patch={json.dumps({'data': {key: None}})}")


def _live_jobs(found: list[KubernetesObject]) -> list[KubernetesObject]:
    return [point.job for run in runs_in(found) if run.verdict().is_live for point in run.points]


def needs_of(workload: KubernetesObject) -> Iterator[str]:
    pod = workload["spec"].get("jobTemplate", workload)["spec"]["template"]["spec"]
    yield from (
        f"configmap/{volume['configMap']['name']}" for volume in pod.get("volumes", []) if "configMap" in volume
    )
    yield from (f"secret/{login.get('name')}" for login in pod.get("imagePullSecrets", []))
    if "subdomain" in pod:
        yield f"service/{pod['subdomain']}"
    for variable in (variable for each in pod["containers"] for variable in each.get("env", [])):
        if source := variable.get("valueFrom", {}).get("secretKeyRef"):
            yield from (f"secret/{source['name']}", f"secret/{source['name']}/{source['key']}")

"""Whether the pods that `up` is about to ask for would be let in, so that it never stops one in vain."""

import json
from collections.abc import Container, Iterator, Sequence
from fractions import Fraction

from gpuyard.backends.kubernetes import admission, conforming, manifests, names, ownership, running_servers
from gpuyard.backends.kubernetes.cluster import KubernetesCluster
from gpuyard.backends.kubernetes.job_manifests import VERSION_ANNOTATION
from gpuyard.backends.kubernetes.kubectl import Kubectl, KubernetesObject
from gpuyard.backends.kubernetes.objects import Known, Manifest
from gpuyard.backends.kubernetes.preflight import LiveNamespace
from gpuyard.backends.kubernetes.quantities import parse_quantity
from gpuyard.backends.kubernetes.run_state import phase_of
from gpuyard.backends.kubernetes.turns import Turns, ceilings_for
from gpuyard.findings import Finding, Severity
from gpuyard.plan.model import AnyWorkload, Server
from gpuyard.spec.pod_keys import PodKeys

_LEFT_RUNNING = " The pod that runs now was left alone."


def findings(
    kubectl: Kubectl,
    seen: LiveNamespace,
    servers: Sequence[tuple[Server, Known]],
    declared: Sequence[tuple[AnyWorkload, Manifest]],
) -> Iterator[Finding]:
    """Only what would stop a working pod is an error. Anything else fails later, with nothing lost."""
    changed = [
        (server, conforming.fit(manifests.deployment(server, known), seen.demands))
        for server, known in servers
        if server.name not in seen.stopped and _changes(server, known, seen)
    ]
    alike: dict[str, tuple[AnyWorkload, Manifest]] = {}
    for job, manifest in declared:
        if manifest["kind"] == "CronJob" and seen.versions.get(job.name) != ownership.annotation(
            manifest, VERSION_ANNOTATION
        ):
            asks = job.request.gpus, job.request.cpus, job.request.memory_mib, job.request.image
            keys = job.spec.changed_keys("mounts", "scratch", *PodKeys.model_fields)
            alike.setdefault(json.dumps([asks, keys]), (job, conforming.fit(manifest, seen.demands)))
    everyone: list[tuple[AnyWorkload, Manifest]] = [*changed, *alike.values()]
    refused = admission.refusals(kubectl, {workload.name: _as_a_pod(manifest) for workload, manifest in everyone})
    for workload, _ in (each for each in everyone if each[0].name in refused):
        is_error = _is_working(workload, seen) and admission.is_certain(refused[workload.name])
        cause = (
            f"{workload.subject}: its pod was refused in a dry run. {refused[workload.name]}" + _LEFT_RUNNING * is_error
        )
        yield workload.origin.finding("refused", "error" if is_error else "warning", cause, "Change what it names.")
    if changed:
        yield from _over_quota(kubectl, seen, changed)
        yield from _beside_runs(kubectl, seen, changed)


def _changes(server: Server, known: Known, seen: LiveNamespace) -> bool:
    if not (live := seen.deployments.get(server.name)) or live["spec"]["replicas"] != server.request.nodes:
        return True
    repositories = {str(image).rpartition("/")[0] for image in (known.image, running_servers.main_of(live)["image"])}
    return len(repositories) > 1 or not running_servers.as_it_runs(server, known, live, seen.demands, None)


def _is_working(workload: AnyWorkload, seen: LiveNamespace) -> bool:
    return bool(seen.deployments.get(workload.name, {}).get("status", {}).get("readyReplicas"))


def _as_a_pod(manifest: Manifest) -> Manifest:
    """An account of our own may not exist yet."""
    pod = conforming.pod_in(manifest) or {}
    is_ours = pod.get("serviceAccountName", "").endswith(names.power_name(""))
    return {key: value for key, value in pod.items() if not (is_ours and key == "serviceAccountName")}


def _held_by_others(pods: Sequence[KubernetesObject], leaving: Container[str], name: str, used: Fraction) -> Fraction:
    """A quota's count lags behind, and includes pods on their way out, whose room the new ones will get."""
    going = staying = Fraction()
    for pod in (pod for pod in pods if phase_of(pod) not in ("Succeeded", "Failed")):
        if "deletionTimestamp" in pod["metadata"] or (ownership.label(pod, names.INSTANCE_LABEL) or "") in leaving:
            going += admission.taken_by(pod["spec"], name)
        else:
            staying += admission.taken_by(pod["spec"], name)
    return max(min(used - going, staying), Fraction())


def _over_quota(kubectl: Kubectl, seen: LiveNamespace, changed: Sequence[tuple[Server, Manifest]]) -> Iterator[Finding]:
    quotas = admission.quotas(kubectl)
    pods = kubectl.get("pods") if quotas else []
    leaving = {*seen.retired, *(names.object_name(server) for server, _ in changed)}
    for status in (quota.get("status", {}) for quota in quotas):
        for name, most in status.get("hard", {}).items():
            needs = [admission.taken_by(_as_a_pod(each), name) * server.request.nodes for server, each in changed]
            others = _held_by_others(pods, leaving, name, parse_quantity(status.get("used", {}).get(name, "0")))
            for (server, _), need in zip(changed, needs, strict=True):
                if need and others + sum(needs) > parse_quantity(most):
                    severity: Severity = "error" if _is_working(server, seen) else "warning"
                    cause = (
                        f"{server.subject} needs {float(need):.12g} {name}, but the namespace's quota is {most}, "
                        f"of which others would have {float(others + sum(needs) - need):.12g}."
                    )
                    origin = server.origin.at("gpus" if "/" in name else "cpus" if name.endswith("cpu") else "memory")
                    fix = "Ask for less, or stop something else. `gpuyard top` shows who holds what."
                    yield origin.finding("quota", severity, cause + _LEFT_RUNNING * (severity == "error"), fix)


def _beside_runs(
    kubectl: Kubectl, seen: LiveNamespace, changed: Sequence[tuple[Server, Manifest]]
) -> Iterator[Finding]:
    server = changed[0][0]
    turns = Turns(
        kubectl, names.stack_label(server.identity), ceilings_for(server.on(KubernetesCluster), server.spec.waive)
    )
    after = seen.deployments | {each.name: manifest for each, manifest in changed}
    if reason := turns.beside_live_runs(list(after.values())):
        cause = f"{server.subject} takes the stack past its limit while runs are live: {reason}."
        yield server.origin.at("gpus").warning("gpus-per-user", cause, "Wait for them, or cancel one.")

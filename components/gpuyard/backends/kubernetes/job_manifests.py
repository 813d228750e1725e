"""A job as Kubernetes objects: a CronJob from which runs are made, and which fires only with a `schedule`."""

from collections.abc import Mapping
from dataclasses import replace

from gpuyard.backends.kubernetes import job_container, names, objects, pod, recipe
from gpuyard.backends.kubernetes.cluster import KubernetesCluster
from gpuyard.backends.kubernetes.objects import Known, Manifest, finished
from gpuyard.backends.kubernetes.pass_through import laid_over
from gpuyard.backends.kubernetes.quantities import quantity
from gpuyard.execution.needs import Artifacts
from gpuyard.execution.version import declared_version
from gpuyard.plan.model import Job

VERSION_ANNOTATION = "gpuyard/version"
REST_ANNOTATION = "gpuyard/version-without-code"
"""`gpuyard run` sends the code itself, and tells by this whether all else is current."""
IMAGE_ANNOTATION = "gpuyard/image"
_NEVER = "0 0 31 2 *"
_COPY_OUT_S = 300
_SCHEDULED_RUNS_KEPT = 30


def results_claim(job: Job, namespace: str | None) -> Manifest:
    """All the stack's jobs share one, so that a job can read what the one before it wrote."""
    cluster = job.on(KubernetesCluster)
    wanted = cluster.results
    claim = objects.claim(wanted.size, wanted.storage_class or cluster.storage_class, wanted.access)
    labels = names.stack_labels(names.stack_label(job.identity))
    return objects.for_pulumi(names.results_name(job.identity), namespace, labels, claim)


def supports(job: Job, known: Known) -> dict[str, Manifest]:
    """A run that waits needs these, so Pulumi leaves their removal to `Leftovers`."""
    made = objects.secrets(job, known)
    if job.request.nodes > 1:
        spec = {"clusterIP": "None", "publishNotReadyAddresses": True, "selector": _selector(job)}
        service = {"apiVersion": "v1", "kind": "Service", "spec": spec}
        made["service"] = finished(job, known, names.nodes_name(job), service)
    for manifest in made.values():
        manifest["metadata"]["labels"][names.ROLE_LABEL] = names.SUPPORT_ROLE
    return made


def _selector(job: Job) -> dict[str, str]:
    return {names.INSTANCE_LABEL: names.object_name(job), names.ROLE_LABEL: "node"}


def versions_of(job: Job, artifacts: Artifacts) -> dict[str, str]:
    without_code = replace(job, spec=job.spec.model_copy(update={"code": None}))
    return {
        VERSION_ANNOTATION: declared_version(job, artifacts),
        REST_ANNOTATION: declared_version(without_code, artifacts),
    }


def cron_job(job: Job, known: Known, versions: Mapping[str, str]) -> Manifest:
    annotations = {
        **versions,
        IMAGE_ANNOTATION: known.image,
        recipe.ANNOTATION: job_container.recipe_of(job).stored(),
    }
    spec: Manifest = {"schedule": _NEVER, "suspend": True, "jobTemplate": job_template(job, known)}
    if when := job.spec.schedule:
        kept = dict.fromkeys(("successfulJobsHistoryLimit", "failedJobsHistoryLimit"), _SCHEDULED_RUNS_KEPT)
        spec |= {
            "schedule": when.cron,
            "timeZone": when.time_zone,
            "suspend": False,
            "concurrencyPolicy": "Forbid",
        } | kept
    body = {"apiVersion": "batch/v1", "kind": "CronJob", "metadata": {"annotations": annotations}, "spec": spec}
    return finished(job, known, names.object_name(job), body)


def job_template(job: Job, known: Known) -> Manifest:
    labels = names.labels(job) | _selector(job)
    # A run is the same run under another name of its cluster.
    del labels[names.CLUSTER_LABEL]
    spec = {
        "completionMode": "Indexed",
        "completions": job.request.nodes,
        "parallelism": job.request.nodes,
        # The first node that fails ends the Job, which stops the others.
        "backoffLimit": 0,
        "template": {"metadata": pod.metadata(job, labels, {}), "spec": pod_of(job, known)},
    }
    if job.spec.requeue:
        spec |= {"backoffLimit": job.spec.requeue.max, "podFailurePolicy": {"rules": _restart_rules()}}
    return {"metadata": {"labels": job.spec.labels | labels | {names.QUEUE_LABEL: job.request.queue}}, "spec": spec}


def _restart_rules() -> list[Manifest]:
    def on_exit(action: str, operator: str, status: int) -> Manifest:
        return {
            "action": action,
            "onExitCodes": {"containerName": names.CONTAINER, "operator": operator, "values": [status]},
        }

    return [
        {"action": "Count", "onPodConditions": [{"type": "DisruptionTarget", "status": "True"}]},
        on_exit("Count", "In", job_container.ASKS_FOR_A_RESTART),
        on_exit("Ignore", "In", job_container.JOINS_A_RESTART),
        on_exit("FailJob", "NotIn", 0),
    ]


def pod_of(job: Job, known: Known) -> Manifest:
    own = []
    if job_container.uses_results_volume(job):
        own.append(pod.Attached(pod.claimed(names.results_name(job.identity)), job_container.RESULTS))
    if job.spec.scratch:
        disk = {"emptyDir": {"sizeLimit": quantity(job.spec.scratch)}}
        own.append(pod.Attached(disk, job_container.SCRATCH))
    preparation = None if job.spec.run else job_container.preparation(job, "announce_pod")
    made = pod.spec(job, known, job_container.main(job, known.image), own, preparation) | {
        "restartPolicy": "Never",
        "subdomain": names.nodes_name(job) if job.request.nodes > 1 else None,
        # A Job's own deadline would count the wait for a node. `run` has a shell, which keeps the time itself.
        "activeDeadlineSeconds": None if job.spec.run else job.request.time_s,
        "terminationGracePeriodSeconds": _COPY_OUT_S if job.spec.scratch else pod.GRACE_S,
    }
    return dict(laid_over(made, job.spec.pod))


def every_object(job: Job, known: Known, versions: Mapping[str, str] | None = None) -> list[Manifest]:
    volume = [results_claim(job, known.namespace)] if job_container.uses_results_volume(job) else []
    return [
        *volume,
        *objects.made_claims(job, known),
        *supports(job, known).values(),
        cron_job(job, known, versions or {}),
    ]


def offline_yaml(job: Job, artifacts: Artifacts) -> str:
    return objects.as_yaml(every_object(job, objects.stand_ins(job, artifacts), versions_of(job, artifacts)))

"""A Kubernetes object that makes pods. Amounts are read from its spec, whoever wrote it."""

import math
import re
from collections.abc import Iterator
from dataclasses import replace

from pydantic import TypeAdapter

from gpuyard import rules
from gpuyard.backends.kubernetes import names, recipe
from gpuyard.backends.kubernetes.cluster import KubernetesCluster
from gpuyard.backends.kubernetes.pod_spec import UNKNOWN, PodSpec, below
from gpuyard.execution.servers import SERVICE_TOKEN, TOKEN_VARIABLE
from gpuyard.plan.model import Request
from gpuyard.plan.policy_context import REQUEST_ANNOTATION, WAIVE_ANNOTATION, PodContext
from gpuyard.plan.requests import complete
from gpuyard.policy import sites
from gpuyard.policy.inputs import Resource
from gpuyard.policy.pod_wording import in_terms_of
from gpuyard.policy.sites import Site
from gpuyard.policy.subject import Subject
from gpuyard.rules import Violation, hygiene, pods
from gpuyard.rules.totals import Demand
from gpuyard.rules.violation import soften_unconfirmed
from gpuyard.spec.cluster import kinds_with
from gpuyard.spec.limits import Waivers
from gpuyard.spec.units import whole_if_possible

_SERVERS = ("Deployment", "StatefulSet", "ReplicaSet", "DaemonSet", "ReplicationController")
_JOBS = ("Job", "CronJob")
_GROUPS = ("", "core", "apps", "batch", "extensions")
_DEFAULT_BACKOFF_LIMIT = 6
_WAIVERS: TypeAdapter[Waivers] = TypeAdapter(Waivers)


def kind_of(resource: Resource) -> str | None:
    """Returns None unless it makes pods. Its own `kind` counts, since a CustomResource can be of any kind."""
    if not resource.type.startswith("kubernetes:"):
        return None
    _, version, kind = resource.type.split(":")
    kind = resource.props.get("kind") or kind.removesuffix("Patch")
    group = (resource.props.get("apiVersion") or version).rpartition("/")[0]
    return kind if group in _GROUPS and kind in (*_SERVERS, *_JOBS, "Pod") else None


def _gpu_names(site: Site) -> set[str]:
    return {*site.cluster.as_a(KubernetesCluster).gpu_resource_names}


class PodOwner(Subject):
    def __init__(self, resource: Resource, kind: str) -> None:
        props = resource.props
        self._resource, self._kind, self._is_patch = resource, kind, resource.type.endswith("Patch")
        self._owner = below(props, "spec", "jobTemplate") if kind == "CronJob" else props
        self._spec = below(self._owner, "spec")
        self._pod = PodSpec(self._spec if kind == "Pod" else below(self._spec, "template", "spec"))
        self._label = below(props, "metadata", "labels", names.CLUSTER_LABEL) or None
        self._queue = below(self._owner, "metadata", "labels", names.QUEUE_LABEL) or None
        annotations = below(props, "metadata", "annotations")
        self._context = PodContext.model_validate_json(annotations.get(REQUEST_ANNOTATION) or "{}")
        self._is_suspended = kind in _JOBS and below(props, "spec", "suspend") is True
        # Only `submit` follows a recipe, and only a CronJob that never fires is left to it.
        has_recipe = kind == "CronJob" and self._is_suspended and annotations.get(recipe.ANNOTATION)
        self._recipe = recipe.Recipe.of(dict(props)) if has_recipe else None
        self.kinds = set(kinds_with("namespace"))
        self.waivers = _WAIVERS.validate_json(annotations.get(WAIVE_ANNOTATION) or "{}")
        self.name = below(props, "metadata", "name") or None
        self.job = self.name if kind == "CronJob" else None

    def own_sites(self) -> list[Site]:
        namespace = below(self._resource.props, "metadata", "namespace")
        if namespace is not UNKNOWN:
            namespace = namespace or self._resource.provider.get("namespace")
        return sites.of_a_pod(self._label, namespace or None)

    def violations(self, site: Site) -> Iterator[Violation]:
        cluster, request = site.cluster, self._request_for(site)
        gpus = self._pod.gpus(_gpu_names(site))
        may_have_more = gpus is None or (self._is_patch and not gpus)
        for image, cuda in self._images(site):
            found = rules.check_request(replace(request, image=image, cuda=cuda), cluster)
            yield from (each for each in found if not (may_have_more and each.key == "gpus"))
        of_pods = [found for size in self._pod.sizes() for found in pods.limit_margin(size, cluster)]
        of_pods += pods.bare_pod(request, cluster) if self._kind == "Pod" else ()
        yield from (soften_unconfirmed(found, cluster) for found in of_pods)
        for image in (*self._pod.images(), self._context.image or ""):
            yield from hygiene.moving_tag(image)
        for name, value in self._pod.variables():
            yield from hygiene.typed_tokens({name: value}, "env")

    def demand(self, site: Site) -> Demand | None:
        if self._is_patch:
            return None
        # Kueue resumes a Job that is suspended in one of its queues.
        waits = self._is_suspended and not (self._kind == "Job" and self._queue)
        cluster = self._resource.name.partition("@")[2]
        after = [f"{name}@{cluster}" for name in self._recipe.after] if self._recipe else []
        is_sweep = bool(self._recipe and self._recipe.axes)
        return Demand(self._resource.name, self._request_for(site), not waits, after, is_sweep)

    def unchecked_parts(self) -> Iterator[str]:
        counts = (below(self._spec, key) for key in ("replicas", "parallelism"))
        amounts = (self._pod.gpus(), self._pod.total("cpu"), self._pod.total("memory"))
        if None in amounts or any(count is UNKNOWN for count in counts):
            yield "has a size that is not all known in a preview. `up` judges the rest before it makes it."
        if below(self._pod.spec, "resourceClaims"):
            yield "has `resourceClaims`, whose devices are not counted."

    def reworded(self, found: Violation) -> Violation:
        return found if self._context.image else in_terms_of(self._kind, found)

    def _images(self, site: Site) -> list[tuple[str | None, str | None]]:
        """Returns the images to check, each with the CUDA version that is declared for it."""
        in_spec = self._pod.gpu_images(_gpu_names(site))
        declared = [(self._context.image, self._context.cuda)]
        if not site.is_enforced and (self._context.image or self._context.cuda):
            return [(self._context.image or image, self._context.cuda) for image in in_spec] or declared
        return [*((image, None) for image in in_spec), (self._context.image, None), *declared]

    def _request_for(self, site: Site) -> Request:
        pod, cluster, is_job = self._pod, site.cluster.as_a(KubernetesCluster), self._kind in _JOBS
        gpus = math.ceil(pod.gpus(_gpu_names(site)) or 0)
        uses = {"gpu_servers": gpus and self._kind in _SERVERS, "sleeping_jobs": is_job and pod.sleeps()}
        request = Request(
            kind="job" if is_job else "service",
            nodes=self._concurrent_pods(),
            gpus=gpus,
            gpu_model=self._gpu_model(cluster) if gpus else None,
            cpus=whole_if_possible(float(pod.total("cpu") or 0)) or None,
            memory_mib=math.ceil((pod.total("memory") or 0) / 1024**2) or None,
            queue=self._queue,
            uses=[*self._context.uses, *(feature for feature, is_used in uses.items() if is_used)],
            mounts=pod.host_paths(),
            other_images=pod.images(),
            lacks=self._lacks(),
        )
        return self._with_time_limit(request, site)

    def _lacks(self) -> list[str]:
        deadlines = (below(each, "activeDeadlineSeconds") for each in (self._spec, self._pod.spec))
        has_no_time = self._kind in _JOBS and not (self._context.time_s or any(deadlines))
        is_watched = any("/idle" in str(below(each, "command")) for each in self._pod.containers)
        return ["time"] * has_no_time + ["idle_timeout"] * ("notebooks" in self._context.uses and not is_watched)

    @property
    def guarded_name(self) -> str | None:
        """This is the name of its Service, if a token guards that."""
        variables = {each.get("name") for container in self._pod.containers for each in below(container, "env")}
        has_token = variables & {TOKEN_VARIABLE, SERVICE_TOKEN} and self._kind == "Deployment"
        return self.name if has_token else None

    def _concurrent_pods(self) -> int:
        """A DaemonSet counts once: how many nodes it lands on, only the cluster knows."""
        if self._kind not in _JOBS:
            return self._count("replicas", 1)
        parallelism = self._count("parallelism", 1)
        return min(parallelism, self._count("completions", parallelism))

    def _count(self, key: str, default: int) -> int:
        value = self._spec.get(key)
        return default if value is None or value is UNKNOWN else max(int(value), 0)

    def _with_time_limit(self, request: Request, site: Site) -> Request:
        """Adds the queue, the time limit and the number of runs. A Job's deadline covers all of its pods."""
        of_job = self._count("activeDeadlineSeconds", 0) if self._kind in _JOBS else 0
        deadline = of_job or int(below(self._pod.spec, "activeDeadlineSeconds") or 0)
        stated = max(self._context.time_s or 0, 0)
        filled = complete(replace(request, time_s=deadline or (None if site.is_enforced else stated)), site.cluster)
        request = replace(request, queue=filled.queue, time_s=deadline or max(filled.time_s or 0, stated) or None)
        if self._recipe:
            request = replace(request, points=max(self._recipe.points, 1))
        if self._kind not in _JOBS or of_job:
            return request
        turns = math.ceil(self._count("completions", 1) / (request.nodes or 1)) or 1
        retries = self._count("backoffLimit", _DEFAULT_BACKOFF_LIMIT)
        return replace(request, points=request.points * turns, restarts=retries)

    def _gpu_model(self, cluster: KubernetesCluster) -> str | None:
        """The site's name for the model that its resource name selects, or a label such as NVIDIA-A100-SXM4-40GB."""
        for model, resource in cluster.gpu_resources.items():
            if self._pod.total(resource):
                return model
        if not (label := below(self._pod.spec, "nodeSelector", cluster.gpu_label)):
            return None
        words = re.split(r"[\W_]+", label.lower())
        of_nodes = (node.gpu_model for node in (cluster.node, *(queue.node for queue in cluster.queues.values())))
        models = [model for model, word in cluster.gpu_types.items() if word == label]
        models += [model for model in (*of_nodes, *cluster.gpu_models) if model and model.lower() in words]
        return models[0] if models else str(label)

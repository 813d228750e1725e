"""The checks of a Kubernetes namespace."""

import json
from collections.abc import Iterator, Sequence

from gpuyard.backends.kubernetes import admission, names
from gpuyard.backends.kubernetes.cluster import KubernetesCluster
from gpuyard.backends.kubernetes.kubectl import Kubectl
from gpuyard.doctor.check import Check, failed, ok
from gpuyard.doctor.examiner import Examiner
from gpuyard.plan.model import AnyWorkload, BuiltImage, Job, PulledImage, Server

Right = tuple[str, str]
"""A verb, and a resource as resource.group/subresource."""
_VERBS = ("list", "create", "patch", "delete")
_RBAC = ("serviceaccounts", "roles.rbac.authorization.k8s.io", "rolebindings.rbac.authorization.k8s.io")


def check(examiner: Examiner, name: str, cluster: KubernetesCluster) -> Iterator[Check]:
    servers = [server for server in examiner.plan.servers if server.cluster.name == name]
    yield from _check_namespace(cluster, servers, [job for job in examiner.plan.jobs if job.cluster.name == name])
    yield from examiner.check_images(name)


def _check_namespace(cluster: KubernetesCluster, servers: Sequence[Server], jobs: Sequence[Job]) -> Iterator[Check]:
    kubectl = Kubectl(cluster.context, cluster.namespace)
    server, namespace = kubectl.server(), kubectl.resolved_namespace()
    needed = _rights_needed(cluster, servers, jobs)
    denied = _denied(kubectl, namespace, [*needed, ("get", "namespaces")])
    yield ok("login", server)
    if ("get", "namespaces") not in denied and not kubectl.get("namespace", namespace):
        yield failed("namespace", f"There is no namespace `{namespace}`.", "Correct the cluster's `namespace`.")
        return
    if lacking := [right for right in denied if right in needed]:
        what = ", ".join(dict.fromkeys(resource.partition(".")[0] for _, resource in lacking))
        verbs = ", ".join(dict.fromkeys(verb for verb, _ in lacking))
        fix = "Check the cluster's `namespace`, or ask for the role `admin` in it."
        yield failed("rights", f"In `{namespace}` you lack rights ({verbs}) on {what}.", fix)
        return
    yield ok("rights", f"all that the stack needs in `{namespace}`")
    if admission.is_restricted(kubectl):
        yield ok("security", "restricted, so pods run as the user 1000")
    for check_name, kind, name, fix in _prerequisites(cluster, [*servers, *jobs]):
        absent = failed(check_name, f"`{namespace}` has no {kind} `{name}`.", fix)
        yield ok(check_name, name) if kubectl.get(kind, name) else absent


def _rights_needed(cluster: KubernetesCluster, servers: Sequence[Server], jobs: Sequence[Job]) -> list[Right]:
    route = "httproutes.gateway.networking.k8s.io" if cluster.ingress.gateway else "ingresses.networking.k8s.io"
    has_account = any(job.spec.after or job.spec.points > 1 for job in jobs) or any(
        getattr(server.spec, "idle_timeout", None) for server in servers
    )
    managed = [
        *("secrets", "configmaps", "services", "persistentvolumeclaims"),
        *["deployments.apps"] * bool(servers),
        *[route] * any(map(names.host, servers)),
        *["cronjobs.batch", "jobs.batch"] * bool(jobs),
        *_RBAC * has_account,
    ]
    watching = [("list", "pods"), ("list", "events"), ("get", "pods/log"), ("create", "pods/exec")]
    return [*((verb, resource) for resource in managed for verb in _VERBS), *watching]


def _denied(kubectl: Kubectl, namespace: str, rights: Sequence[Right]) -> list[Right]:
    """An access review changes nothing: the API server does not store it."""

    def review(verb: str, written: str) -> dict[str, object]:
        whole, _, part = written.partition("/")
        resource, _, group = whole.partition(".")
        attributes = {"namespace": namespace, "verb": verb, "group": group, "resource": resource, "subresource": part}
        kind = {"apiVersion": "authorization.k8s.io/v1", "kind": "SelfSubjectAccessReview"}
        return {**kind, "spec": {"resourceAttributes": attributes}}

    # One request goes first, so that a bad login is refused once and not for each review.
    kubectl.run("get", "--raw=/api")
    listed = json.dumps({"apiVersion": "v1", "kind": "List", "items": [review(*right) for right in rights]})
    options = ("--filename=-", "--validate=false", '--output=jsonpath={.status.allowed}{"\\n"}')
    answers = kubectl.run("create", *options, feed=listed).splitlines()
    return [right for right, allowed in zip(rights, answers, strict=True) if allowed != "true"]


def _prerequisites(cluster: KubernetesCluster, workloads: Sequence[AnyWorkload]) -> list[tuple[str, str, str, str]]:
    """The objects that the stack names and doesn't make: a check's name, the kind, the name and the fix."""
    images = [workload.image for workload in workloads]
    registries = [image.registry for image in images if isinstance(image, BuiltImage | PulledImage) and image.registry]
    named = [
        *(("volume", "pvc", volume.claim, "the cluster's `volumes`") for volume in cluster.volumes.values()),
        *(("secret", "secret", entry.spec.pull_secret, "the registry's `pull_secret`") for entry in registries),
        *(
            ("secret", "secret", name, f"`{each.name}`")
            for each in workloads
            for name in (*each.spec.env_from, *each.spec.secret_files)
        ),
        *(("account", "serviceaccount", each.spec.service_account, f"`{each.name}`") for each in workloads),
        ("secret", "secret", cluster.ingress.tls_secret, "the cluster's `ingress.tls_secret`"),
    ]
    return [
        (check, kind, name, f"Make it, or correct {key}.") for check, kind, name, key in dict.fromkeys(named) if name
    ]

"""Asking the API server what it demands of a pod, and whether it would take one."""

import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from fractions import Fraction
from functools import cache

from gpuyard.backends.kubernetes import conforming, names
from gpuyard.backends.kubernetes.conforming import EVEN_AMOUNTS, HELPER_AMOUNTS, Demands
from gpuyard.backends.kubernetes.kubectl import Kubectl, KubernetesObject
from gpuyard.backends.kubernetes.objects import Manifest
from gpuyard.backends.kubernetes.pod_spec import PodSpec
from gpuyard.findings import GpuyardError

# A Job's pod is made by its controller, which has other rights, and some sites restrict only bare pods.
_CERTAIN = (
    "usage per",
    "ratio per",
    "PodSecurity",
    "must specify",
    "is invalid",
    "ValidatingAdmissionPolicy 'gpuyard",
    "no PriorityClass",
    "error looking up service account",
    "cannot be handled as a Pod",
    "unknown field",
)
_NO_RIGHT = "cannot create resource"


def demands_on(kubectl: Kubectl, manifests: Sequence[Manifest]) -> Demands:
    """Asks only what matters to these."""
    pods = list(filter(None, map(conforming.pod_in, manifests)))
    by_kind = {kind: [each for each in manifests if each["kind"] == kind] for kind in ("Ingress", "HTTPRoute")}
    return Demands(
        is_restricted=bool(pods) and is_restricted(kubectl),
        is_strict=bool(pods and _answer_to_a_small_pod(kubectl, False)),
        limits_disk=any(conforming.asks_for_disk(each) for pod in pods for each in pod["containers"])
        and _limits_disk(kubectl),
        is_openshift=any(map(conforming.lacks_a_certificate, by_kind["Ingress"]))
        and bool(kubectl.raw("/apis/route.openshift.io")),
        refuses_timeouts=any(_is_googles(kubectl, each["spec"]["parentRefs"][0]) for each in by_kind["HTTPRoute"][:1]),
    )


def fitted(kubectl: Kubectl, *manifests: Manifest) -> list[Manifest]:
    demands = demands_on(kubectl, manifests)
    return [conforming.fit(manifest, demands) for manifest in manifests]


@cache
def _answer_to_a_small_pod(kubectl: Kubectl, is_even: bool) -> str:
    main = {"name": names.CONTAINER, "image": "none", "resources": EVEN_AMOUNTS if is_even else HELPER_AMOUNTS}
    return _dry_run(kubectl, {"small": {"containers": [main]}})


@cache
def is_restricted(kubectl: Kubectl) -> bool:
    """A dry run also finds a level that is set for the whole cluster, which no label shows."""
    for is_even in (False, True):
        if "PodSecurity" in (said := _answer_to_a_small_pod(kubectl, is_even)) or not said:
            return 'violates PodSecurity "restricted' in said
    with suppress(GpuyardError):
        for namespace in kubectl.get(f"namespace/{kubectl.resolved_namespace()}"):
            return bool(namespace["metadata"]["labels"].get("pod-security.kubernetes.io/enforce") == "restricted")
    return False


@cache
def _limits_disk(kubectl: Kubectl) -> bool:
    with suppress(GpuyardError):
        limits = [limit for each in kubectl.get("limitranges") for limit in each["spec"]["limits"]]
        return any("ephemeral-storage" in limit.get("default", {}) for limit in limits)
    return False


def _is_googles(kubectl: Kubectl, gateway: Mapping[str, str]) -> bool:
    """GKE's Gateways refuse a route that has `timeouts`. A user may lack the right to read the Gateway."""
    with suppress(GpuyardError):
        for found in Kubectl(kubectl.context, gateway.get("namespace", kubectl.namespace)).get(
            f"gateways.{gateway['group']}/{gateway['name']}"
        ):
            return str(found["spec"]["gatewayClassName"]).startswith("gke-")
    return bool(kubectl.raw("/apis/networking.gke.io"))


def _dry_run(kubectl: Kubectl, pods: Mapping[str, Manifest]) -> str:
    """Returns the errors. A warning is left out, since it refuses nothing."""
    items = [
        {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": f"dry-run.{name}"}, "spec": pod}
        for name, pod in pods.items()
    ]
    listed = json.dumps({"apiVersion": "v1", "kind": "List", "items": items})
    done = kubectl.attempt("create", "--dry-run=server", "--validate=false", "--filename=-", feed=listed)
    return re.sub(r"(?m)^Warning: .*\n", "", done.stderr) if done.returncode else ""


def refusals(kubectl: Kubectl, pods: Mapping[str, Manifest]) -> dict[str, str]:
    """A full quota is left out: it is the last check, and it counts the pods that these would replace."""
    if not pods or not (said := _dry_run(kubectl, pods)):
        return {}
    if len(pods) > 1 and not all(_NO_RIGHT in line or "exceeded quota" in line for line in said.splitlines()):
        # Not every refusal names its pod.
        half = len(pods) // 2
        return refusals(kubectl, dict(list(pods.items())[:half])) | refusals(kubectl, dict(list(pods.items())[half:]))
    is_refusal = re.search("from server|is invalid", said) and _NO_RIGHT not in said and "exceeded quota" not in said
    words = " ".join(
        re.sub(r'Error from server.*?"STDIN": |(The )?[Pp]ods? "dry-run\.\S+" is forbidden: ', "", said).split()
    )
    return dict.fromkeys(pods, words) if is_refusal else {}


def is_certain(refusal: str) -> bool:
    return any(sign in refusal for sign in _CERTAIN)


def quotas(kubectl: Kubectl) -> list[KubernetesObject]:
    """A user may lack the right to see them. One that has scopes may not count our pods."""
    with suppress(GpuyardError):
        return [each for each in kubectl.get("resourcequotas") if each["spec"].keys() == {"hard"}]
    return []


def taken_by(pod: Manifest, name_in_quota: str) -> Fraction:
    return PodSpec(pod).total(re.sub(r"^(requests|limits)\.", "", name_in_quota)) or Fraction()

"""A cluster's rules as objects that the API server applies to everyone in the namespace. The expressions are CEL."""

import json
from collections.abc import Iterator

from gpuyard.backends.kubernetes import names, objects
from gpuyard.backends.kubernetes.cluster import KubernetesCluster
from gpuyard.backends.kubernetes.objects import Manifest
from gpuyard.backends.kubernetes.quantities import cpus_as_stored, quantity
from gpuyard.plan.model import Identity
from gpuyard.plan.requests import Amount
from gpuyard.rules.violation import in_words

_API = "admissionregistration.k8s.io/v1"
_MAKERS = {"apps": ["deployments", "statefulsets", "daemonsets"], "batch": ["jobs", "cronjobs"]}
_RESOURCES: dict[Amount, str] = {"cpus": "cpu", "memory": "memory"}
_UNITS = {"cpus": " CPUs", "memory": "MB of memory"}
_SLACK = 0.0001


def _spec_of(name: str) -> str:
    return (
        f"(object.kind == 'Pod' ? {name}.spec : object.kind == 'CronJob' ? "
        f"{name}.spec.jobTemplate.spec.template.spec : {name}.spec.template.spec)"
    )


def _amount(holder: str, resource: str) -> str:
    """This is the larger of the request and the limit."""
    sides = (
        f"quantity(string({holder}.?resources.?{side}[?{json.dumps(resource)}].orValue('0'))).asApproximateFloat()"
        for side in ("requests", "limits")
    )
    return f"[{', '.join(sides)}].max()"


def _total(resource: str) -> str:
    lasting, first = (f"([0.0] + variables.{name}.map(c, {_amount('c', resource)}))" for name in ("lasting", "first"))
    return f"[{lasting}.sum(), {first}.max(), {_amount('variables.pod', resource)}].max()"


def _variables(cluster: KubernetesCluster) -> dict[str, str]:
    known = "i.split('/')[0]"
    return {
        "pod": _spec_of("object"),
        "first": "variables.pod.?initContainers.orValue([])",
        "lasting": "variables.pod.containers + variables.first.filter(c, has(c.restartPolicy))",
        "all": "variables.pod.containers + variables.first",
        "gpus": " + ".join(map(_total, sorted({"nvidia.com/gpu", *cluster.gpu_resource_names}))),
        "cpus": _total("cpu"),
        "memory": f"{_total('memory')} / 1048576.0",
        "images": "variables.all.map(c, string(c.image).split('@')[0])"
        ".map(i, !i.contains('/') ? 'docker.io/library/' + i : "
        f"{known}.matches('[.:]|^localhost$') ? i : 'docker.io/' + i)",
    }


def _text(*parts: str) -> str:
    """The parts are text and expressions by turns."""
    return " + ".join(f"string({part})" if n % 2 else json.dumps(part) for n, part in enumerate(parts))


def _rules(cluster: KubernetesCluster) -> Iterator[tuple[str, str, str, str]]:
    """Yields a rule's name, the key that it rests on, what must hold, and the message."""
    ratio = cluster.per_gpu
    for key, resource in _RESOURCES.items():
        asks = ("It asks for ", f"variables.{key}", _UNITS[key])
        each, cap = getattr(ratio, key, None), getattr(cluster.without_gpus, key, None)
        if ratio and each and ratio.rule_for(key) != "charged":
            share, is_exact = f"variables.gpus * {float(each)}", ratio.rule == "exact" and key == "cpus"
            demand = (
                f"the site {'requires exactly' if is_exact else 'allows at most'} {in_words(key, each)} for each GPU"
            )
            least = f" && (variables.cpus == 0.0 || variables.cpus >= {share} - {_SLACK})" * is_exact
            fix = ("Set its `" + resource + "` to ", share, "Mi." if key == "memory" else ".")
            message = _text(
                *asks[:2], f"{asks[2]} with ", "variables.gpus", f" GPU(s), but {demand}. {fix[0]}", *fix[1:]
            )
            yield (
                f"{key}-per-gpu",
                f"per_gpu.{key}",
                f"variables.gpus == 0.0 || (variables.{key} <= {share} + {_SLACK}{least})",
                message,
            )
            # A LimitRange may fill a limit in, which it does only for the pod itself.
            is_limited = f"variables.lasting.all(c, c.?resources.?limits.?{resource}.hasValue())"
            is_limited += f" || variables.pod.?resources.?limits.?{resource}.hasValue()"
            message = _text(f"It has a container with no `{resource}` limit, but {demand}. Set one.")
            yield (
                f"{key}-per-gpu",
                f"per_gpu.{key}",
                f"variables.gpus == 0.0 || object.kind != 'Pod' || {is_limited}",
                message,
            )
        if cap:
            message = _text(*asks[:2], f"{asks[2]} and no GPU, but such a workload may have {in_words(key, cap)}.")
            yield (
                "without-gpus",
                f"without_gpus.{key}",
                f"variables.gpus > 0.0 || variables.{key} <= {float(cap) + _SLACK}",
                message,
            )
    if "host_mounts" in cluster.forbidden:
        holds = "variables.pod.?volumes.orValue([]).all(v, !has(v.hostPath))"
        holds += " && variables.all.all(c, !c.?securityContext.?privileged.orValue(false))"
        yield (
            "host-mount",
            "forbidden",
            holds,
            _text("It reaches its node's files, which the profile forbids. Mount a claim."),
        )
    if allowed := [each.rstrip("/") for each in cluster.allowed_registries]:
        is_in = "(i + '/').startsWith(a + '/') || (a.contains('/') && i.startsWith(a + ':'))"
        holds = f"variables.images.all(i, {json.dumps(allowed)}.exists(a, {is_in}))"
        yield (
            "allowed-registry",
            "allowed_registries",
            holds,
            _text(f"It uses an image that is not from {' or '.join(allowed)}."),
        )


def manifests_of(cluster: KubernetesCluster, identity: Identity, namespace: str) -> list[Manifest]:
    name, labels = f"gpuyard.{namespace}", names.stack_labels(names.stack_label(identity))
    validations = [
        {"expression": holds, "messageExpression": f"'[{rule}] ' + {message}", "reason": "Forbidden"}
        for rule, fact, holds, message in _rules(cluster)
        if rule not in cluster.waive and cluster.is_confirmed(fact)
    ]
    made = [
        objects.for_pulumi(name, None, labels, body)
        for body in (_policy(cluster, name, namespace, validations) if validations else ())
    ]
    if quota := cluster.quota:
        hard = {f"requests.{each}": str(quota.gpus) for each in cluster.gpu_resource_names if quota.gpus is not None}
        hard |= {"requests.cpu": cpus_as_stored(quota.cpus)} if quota.cpus else {}
        hard |= {"requests.memory": quantity(quota.memory)} if quota.memory else {}
        made.append(
            objects.for_pulumi(
                "gpuyard", namespace, labels, {"apiVersion": "v1", "kind": "ResourceQuota", "spec": {"hard": hard}}
            )
        )
    return made


def _policy(cluster: KubernetesCluster, name: str, namespace: str, validations: list[dict[str, str]]) -> list[Manifest]:
    def matching(group: str, resources: list[str], operations: list[str]) -> Manifest:
        return {
            "apiGroups": [group],
            "apiVersions": ["v1"],
            "resources": resources,
            "operations": operations,
            "scope": "*",
        }

    rules = [matching("", ["pods"], ["CREATE"]), matching("", ["pods/resize"], ["UPDATE"])]
    rules += [matching(group, resources, ["CREATE", "UPDATE"]) for group, resources in _MAKERS.items()]
    only_here = {"matchLabels": {"kubernetes.io/metadata.name": namespace}}
    spec = {
        "failurePolicy": "Fail",
        "matchConstraints": {"resourceRules": rules, "namespaceSelector": only_here, "matchPolicy": "Equivalent"},
        # What was there before the rules can still be scaled down, cancelled and removed.
        "matchConditions": [
            {"name": "is-new", "expression": f"oldObject == null || {_spec_of('object')} != {_spec_of('oldObject')}"}
        ],
        "variables": [{"name": key, "expression": text} for key, text in _variables(cluster).items()],
        "validations": validations,
    }
    binding = {"policyName": name, "validationActions": ["Deny"]}
    return [
        {"apiVersion": _API, "kind": "ValidatingAdmissionPolicy", "spec": spec},
        {"apiVersion": _API, "kind": "ValidatingAdmissionPolicyBinding", "spec": binding},
    ]

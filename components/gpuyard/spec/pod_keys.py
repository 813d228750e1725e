"""The keys of a workload that only a pod can have."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field

from gpuyard.spec.base import BadValueError, ClusterPath, Line, Matching, Model, SpelledBool, Text, TextOrNumber
from gpuyard.spec.forms import OneOrMore, WrittenAs

Domain = Annotated[
    Line,
    Matching(
        r"[a-z0-9]([a-z0-9-]*[a-z0-9])?(\.[a-z0-9]([a-z0-9-]*[a-z0-9])?)*",
        "a domain",
        "Write it like gpu.example.edu: lower case, with no scheme or port.",
    ),
]
ObjectName = Annotated[
    Line, Matching(r"[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?", "an object's name", "Write it as `kubectl get` shows it.")
]
_WORD = r"[A-Za-z0-9]([A-Za-z0-9_.-]{0,61}[A-Za-z0-9])?"
LabelName = Annotated[Line, Matching(rf"([a-z0-9.-]+/)?{_WORD}", "a label's name", "Write it like example.edu/team.")]
LabelValue = Annotated[
    TextOrNumber, Matching(f"({_WORD})?", "a label's value", "Use at most 63 letters, digits, `_`, `.` and `-`.")
]
_RESERVED = (
    "gpuyard/",
    "app.kubernetes.io/instance",
    "app.kubernetes.io/managed-by",
    "batch.kubernetes.io/",
    "kueue.x-k8s.io/queue-name",
)
MAIN_CONTAINER = "main"
_NAMED_LISTS = ("containers", "initContainers", "volumes")


def _none_of_ours(values: dict[str, str]) -> dict[str, str]:
    for name in (name for name in values if name.startswith(_RESERVED)):
        raise BadValueError(f"gpuyard sets `{name}` itself.", "Choose another name.", key=name)
    return values


def _pod_fields(fields: dict[str, Any]) -> dict[str, Any]:
    for key in sorted(fields.keys() & {"spec", "metadata"}):
        raise BadValueError("this is a pod's spec itself.", "Write the fields of `spec` right below `pod`.", key=key)
    for key in _NAMED_LISTS:
        items = fields.get(key, [])
        if not isinstance(items, list | tuple) or not all(isinstance(i, dict) and i.get("name") for i in items):
            raise BadValueError("this should be a list whose items have a `name`.", "Write `- name: ...`.", key=key)
    return dict(_plain(fields))


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    return value.lower() == "true" if isinstance(value, SpelledBool) else value


OwnLabels = Annotated[dict[LabelName, LabelValue], AfterValidator(_none_of_ours)]
OwnAnnotations = Annotated[dict[LabelName, TextOrNumber], AfterValidator(_none_of_ours)]
PodFields = Annotated[dict[str, Any], WrittenAs(Mapping[str, object], {"type": "object"}), AfterValidator(_pod_fields)]


class Toleration(Model):
    key: Line | None = Field(None, description="The taint's key.")
    operator: Literal["Equal", "Exists"] | None = Field(None, description="How its value is compared.")
    value: Text | None = Field(None, description="The taint's value.")
    effect: Literal["NoSchedule", "PreferNoSchedule", "NoExecute"] | None = Field(
        None, description="The taint's effect."
    )


class PodKeys(Model):
    node_selector: dict[LabelName, LabelValue] = Field({}, description="On Kubernetes: labels that its node must have.")
    tolerations: tuple[Toleration, ...] = Field((), description="On Kubernetes: besides the cluster's.")
    priority_class: ObjectName | None = Field(None, description="On Kubernetes: its PriorityClass.")
    service_account: ObjectName | None = Field(None, description="On Kubernetes: the ServiceAccount that it runs as.")
    labels: OwnLabels = Field({}, description="On Kubernetes: labels of its pods.")
    annotations: OwnAnnotations = Field({}, description="On Kubernetes: annotations of its pods.")
    env_from: Annotated[tuple[ObjectName, ...], OneOrMore] = Field(
        (), description="On Kubernetes: existing Secrets, whose keys become variables."
    )
    secret_files: dict[ObjectName, ClusterPath] = Field(
        {}, description="On Kubernetes: existing Secrets, each with the folder in which its keys become files."
    )
    pod: PodFields = Field({}, description="On Kubernetes: any other fields of a pod's spec, laid over ours.")


class Schedule(Model):
    cron: Annotated[
        Line,
        Matching(
            r"@(hourly|daily|weekly|monthly|yearly)|[\d*,/-]+( +[\d*,/?-]+){2}( +[\w*,/?-]+){2}",
            "a cron schedule",
            'Write minute, hour, day, month and weekday, like "0 3 * * *", or "@daily".',
        ),
    ] = Field(description="When, as cron writes it.")
    time_zone: Line = Field("Etc/UTC", description="Such as Europe/Paris; by default, UTC.")

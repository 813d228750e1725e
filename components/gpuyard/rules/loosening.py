"""Which of a cluster's limits allow more than they did, or than another profile does."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from gpuyard.spec.cluster import Cluster
from gpuyard.spec.limits import Limits
from gpuyard.spec.units import format_duration, format_memory, whole_if_possible

_NO_LIMITS = {"account_form", "assigns_memory", "default_memory", "gpu_models", "driver", "file_quota"}
_FACTS = {"reason", "fix", "unit", "name", "automatic", "modules", "gpu_model", "gpu_memory", "memory_is_installed"}
_FLOORS = {"min_gpus", "min_nodes", "min_time", "per_gpu_hour", "per_cpu_hour", "budget_period"}
_BANS = {"forbidden", "required_keys", "unmountable"}
_STRICTNESS = ("charged", "cap", "exact")


@dataclass(frozen=True)
class Loosened:
    key: tuple[str, ...]
    before: str
    after: str

    def __str__(self) -> str:
        return f"`{'.'.join(self.key)}: {self.before} -> {self.after}`"


def loosened(before: Cluster, after: Cluster) -> Iterator[Loosened]:
    keys = Limits.model_fields.keys() - _NO_LIMITS
    old, new = (_flat(each.model_dump(mode="json", include=keys)) for each in (before, after))
    for key in sorted(old.keys() | new.keys()):
        was, now = old.get(key), new.get(key)
        # A queue that is gone allows nothing, and a new one may allow anything.
        if key[0] == "queues" and key[1] not in after.queues:
            continue
        if was != now and key[-1] not in _FACTS and _allows_more(key, was, now):
            yield Loosened(key, _shown(key[-1], was), _shown(key[-1], now))
    if before.queues and (added := after.queues.keys() - before.queues.keys()):
        yield Loosened(("queues",), "none such", ", ".join(sorted(added)))
    for feature in sorted(before.lacks.keys() - after.lacks.keys()):
        yield Loosened(("lacks", feature), "refused", "allowed")


def _allows_more(key: tuple[str, ...], was: Any, now: Any) -> bool:
    name = key[-1]
    if name == "unconfirmed":
        return bool({*(now or ())} - {*(was or ())})
    if name in _BANS:
        return bool({*(was or ())} - {*(now or ())})
    if was is None or was == [] or (name in _FLOORS and not was):
        return False
    if name == "allowed_registries":
        return not now or bool({*now} - {*was})
    if was in _STRICTNESS and now in _STRICTNESS:
        return _STRICTNESS.index(now) < _STRICTNESS.index(was)
    if isinstance(was, int | float) and isinstance(now, int | float):
        return now < was if name in _FLOORS else now > was
    return now is not None or name not in ("rule", "round_up")


def _flat(values: Mapping[str, Any], above: tuple[str, ...] = ()) -> dict[tuple[str, ...], Any]:
    found: dict[tuple[str, ...], Any] = {}
    for key, value in values.items():
        found |= _flat(value, (*above, key)) if isinstance(value, dict) else {(*above, key): value}
    return found


def _shown(name: str, value: Any) -> str:
    if value is None or value == []:
        return "none"
    if isinstance(value, list):
        return ", ".join(map(str, value))
    if isinstance(value, bool) or not isinstance(value, int | float):
        return str(value)
    if "memory" in name:
        return format_memory(int(value))
    return format_duration(int(value)) if "time" in name or "period" in name else str(whole_if_possible(value))

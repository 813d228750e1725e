"""Rules for pods that are written by hand. gpuyard's own have a controller, and limits equal to requests."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from fractions import Fraction

from gpuyard.plan.model import Request
from gpuyard.plan.requests import Amount
from gpuyard.rules.violation import Violation, as_written, in_words
from gpuyard.spec.limits import Limits

_WITH_A_MARGIN = ("cpu", "memory", "ephemeral-storage")


@dataclass(frozen=True)
class ContainerSize:
    """Amounts by their Kubernetes names, in CPUs and bytes."""

    name: str
    requests: Mapping[str, Fraction]
    limits: Mapping[str, Fraction]


def bare_pod(request: Request, limits: Limits) -> Iterator[Violation]:
    amounts: dict[Amount, float | None] = {"gpus": request.gpus, "cpus": request.cpus, "memory": request.memory_mib}
    for key, amount in amounts.items():
        if (most := getattr(limits.bare_pod, key, None)) is not None and amount and amount > most:
            message = (
                f"asks for {in_words(key, amount)}, but a Pod without a controller may have {in_words(key, most)}."
            )
            fix = f"Set `{key}: {as_written(key, most)}`, or make it a Job."
            yield Violation("bare-pod", key, message, fix, f"bare_pod.{key}")


def limit_margin(container: ContainerSize, limits: Limits) -> Iterator[Violation]:
    """A missing request or limit is not checked, since the cluster fills it in."""
    if limits.limit_margin is None:
        return
    # As a float, 0.2 is not quite a fifth.
    factor = 1 + Fraction(str(limits.limit_margin))
    for name in _WITH_A_MARGIN:
        amount, limit = container.requests.get(name), container.limits.get(name)
        if amount is not None and limit is not None and limit > amount * factor:
            message = (
                f"has a `{name}` limit in `{container.name}` that is more than "
                f"{limits.limit_margin * 100:g}% above its request, which the site doesn't allow."
            )
            fix = f"Set `requests.{name}` and `limits.{name}` to the same amount."
            yield Violation("limit-margin", "resources", message, fix, "limit_margin")

"""CPUs and memory against GPUs."""

import math
from collections.abc import Iterator

from gpuyard.plan.model import Request
from gpuyard.plan.requests import Excess, ratio_excesses
from gpuyard.rules.violation import Violation, as_written, in_words
from gpuyard.spec.limits import Limits


def check(request: Request, limits: Limits) -> Iterator[Violation]:
    if request.gpus < limits.min_gpus:
        message = f"asks for {in_words('gpus', request.gpus)}, but the site requires at least {limits.min_gpus}."
        yield Violation("min-gpus", "gpus", message, f"Set `gpus: {limits.min_gpus}`.")
    for excess in ratio_excesses(request, limits):
        yield _off_ratio(request, limits, excess)


def _off_ratio(request: Request, limits: Limits, excess: Excess) -> Violation:
    ratio = limits.ratio_in(request.queue)
    assert ratio
    key, each = excess.key, excess.limit / request.gpus
    asks = f"asks for {in_words(key, excess.asked)} with {in_words('gpus', request.gpus)}"
    fix = f"Set `{key}: {as_written(key, excess.limit)}`, or remove `{key}` to get that."
    if ratio.rule == "charged":
        gpus = math.ceil(excess.asked / each)
        message = f"{asks}. A GPU's share is {in_words(key, each)}, so it can be charged as {gpus} GPUs."
        return Violation("charged-ratio", key, message, fix)
    demand = "requires exactly" if ratio.rule == "exact" and key == "cpus" else "allows at most"
    message = f"{asks}, but the site {demand} {in_words(key, each)} for each GPU."
    return Violation(f"{key}-per-gpu", key, message, fix)

"""What a review found, as plain data."""

from dataclasses import dataclass, field

from gpuyard.findings import Finding
from gpuyard.rules.cost import Cost
from gpuyard.rules.waivers import Waiver

Costs = dict[str, Cost | None]
"""By `name@cluster`. None where there is no price."""


@dataclass(frozen=True)
class Step:
    """What `pulumi up` would do to one resource."""

    operation: str
    kind: str
    name: str
    keys: tuple[str, ...] = ()
    """The inputs that differ. Their values are never kept."""


@dataclass(frozen=True)
class FileDiff:
    name: str
    status: str
    """`added`, `changed`, `removed` or `unchanged`."""
    lines: list[str]


@dataclass
class StackReview:
    name: str
    status: str
    reasons: list[str]
    findings: list[Finding] = field(default_factory=list)
    """Their files are named from the top of the repository, as are the waivers'."""
    waivers: list[Waiver] = field(default_factory=list)
    costs_before: Costs = field(default_factory=dict)
    costs_after: Costs = field(default_factory=dict)
    costs_are_whole: bool = True
    """False if a workload, on either side, may be too faulty to have a price."""
    diffs: list[FileDiff] = field(default_factory=list)
    rebuilt_images: list[str] = field(default_factory=list)
    steps: list[Step] | None = None
    """None without a whole preview."""
    left_out: list[str] = field(default_factory=list)

"""What a review found, as plain data."""

from dataclasses import dataclass, field

from gpuyard.findings import Finding
from gpuyard.rules.cost import Cost
from gpuyard.rules.waivers import Waiver

Costs = dict[str, Cost | None]
"""This has each workload's cost by `name@cluster`, or None where there is no price."""


@dataclass(frozen=True)
class Step:
    """What `pulumi up` would do to one resource."""

    operation: str
    kind: str
    name: str
    keys: tuple[str, ...] = ()
    """These are the names of the inputs that differ. Their values are never kept."""


@dataclass(frozen=True)
class FileDiff:
    name: str
    status: str
    """This is `added`, `changed`, `removed` or `unchanged`."""
    lines: list[str]


@dataclass(frozen=True)
class Held:
    """These are GPUs."""

    by_servers: int = 0
    by_jobs_that_start: int = 0
    by_all_jobs: int = 0


@dataclass(frozen=True)
class KeyChange:
    subject: str
    status: str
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
    """This is false if a workload, before or after the change, may be too faulty to have a price."""
    held: tuple[Held, Held] = (Held(), Held())
    """This and the next are before and after the change."""
    hourly: tuple[Costs, Costs] = field(default_factory=lambda: ({}, {}))
    keys: list[KeyChange] = field(default_factory=list)
    diffs: list[FileDiff] = field(default_factory=list)
    rebuilt_images: list[str] = field(default_factory=list)
    steps: list[Step] | None = None
    """This is None unless the preview ran to its end."""
    left_out: list[str] = field(default_factory=list)

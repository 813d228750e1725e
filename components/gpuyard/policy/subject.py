"""What the pack needs to know of a resource that runs something."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping

from gpuyard.policy.sites import Site
from gpuyard.rules import Violation
from gpuyard.rules.totals import Demand


class Subject(ABC):
    kinds: set[str]
    """The kinds of cluster whose profiles apply to it."""
    waivers: Mapping[str, str]
    job: str | None = None
    """The name by which the resource that submits it refers to it."""

    @abstractmethod
    def own_sites(self) -> list[Site]: ...

    @abstractmethod
    def violations(self, site: Site) -> Iterator[Violation]:
        """Applies the rules that don't depend on other resources."""

    @abstractmethod
    def demand(self, site: Site) -> Demand | None:
        """Returns what it adds to the stack's totals, or None if it adds nothing."""

    def repeats(self, other: "Subject") -> bool:
        """Whether the two are one workload."""
        return False

    def unchecked_parts(self) -> Iterator[str]:
        yield from ()

    def reworded(self, found: Violation) -> Violation:
        """Puts a violation in the resource's own terms, since the rules name a stack file's keys."""
        return found

"""What the pack needs to know of a resource that runs something."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping

from gpuyard.policy.sites import Site
from gpuyard.rules import Violation
from gpuyard.rules.totals import Claim


class Subject(ABC):
    kinds: set[str]
    """The kinds of cluster whose profiles are for it."""
    waivers: Mapping[str, str]
    job: str | None = None
    """What a resource that submits it calls it."""

    @abstractmethod
    def own_sites(self) -> list[Site]: ...

    @abstractmethod
    def violations(self, site: Site) -> Iterator[Violation]:
        """Of the rules that don't depend on other resources."""

    @abstractmethod
    def claim(self, site: Site) -> Claim | None:
        """Its part in the totals, unless another resource submits it."""

    def repeats(self, other: "Subject") -> bool:
        """Whether the two are one workload."""
        return False

    def gaps(self) -> Iterator[str]:
        """What of it could not be judged."""
        yield from ()

    def reworded(self, found: Violation) -> Violation:
        """The rules speak of a stack file's keys."""
        return found

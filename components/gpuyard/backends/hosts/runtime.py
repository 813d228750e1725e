"""What the hosts back end needs of a runtime, besides the functions in its shell/container.sh."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from gpuyard import kinds
from gpuyard.backends.hosts.placement import Facts
from gpuyard.findings import GpuyardError
from gpuyard.interfaces.runtime import Runtime

if TYPE_CHECKING:
    from gpuyard.execution.needs import Needs
    from gpuyard.plan.model import AnyWorkload


@dataclass(frozen=True)
class Offer:
    """What a runtime can give a workload on one host."""

    gpus: tuple[int, ...]
    limits: tuple[str, ...] = ()


class HostRuntime(Runtime):
    sign: str
    """This shell prints something on a machine that `gpuyard discover` should take for this kind."""
    survey: str
    """This shell prints what `read_survey` reads. It fails if the runtime can't work there."""
    list_tags: str
    """This shell prints the tag of each container or process that is left, with or without its script."""
    list_running: str
    """This prints `running KEY.ID` for each of those that belongs to a run."""
    list_held_gpus: str
    """This prints the numbers of the GPUs that the user's runs and servers hold."""
    has_servers = False

    @abstractmethod
    def read_survey(self, printed: str, gpu_kind: str) -> Offer: ...

    @abstractmethod
    def unusable(self, host: str, status: int, said: str) -> GpuyardError: ...

    @abstractmethod
    def without_gpus(self, host: str, gpu_kind: str, are_declared: bool) -> GpuyardError | None:
        """Says why a workload can have no GPU on a host where the survey found none, unless it can."""

    @abstractmethod
    def remove_run(self, label: str) -> str:
        """Returns shell that ends what is left of the run `KEY.ID`."""

    @abstractmethod
    def enter_run(self, label: str, script: str, options: str) -> str:
        """Returns shell that runs the script as the run's own command would be. `options` are Podman's for `exec`."""

    @abstractmethod
    def environment(self, workload: AnyWorkload, needs: Needs, rank: int) -> list[str]:
        """Returns the lines that come before the workload's command."""

    @abstractmethod
    def settings(self, workload: AnyWorkload, needs: Needs, facts: Facts, rank: int) -> Iterator[str]:
        """Yields the lines that its own part of a script reads."""


def host_runtime(kind: str) -> HostRuntime:
    runtime: HostRuntime = kinds.load(kinds.KINDS[kind].runtime)()
    return runtime

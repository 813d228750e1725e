"""A runtime starts a workload's command, in its image if it has one, on a machine that a back end has chosen."""

from __future__ import annotations

from abc import ABC
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from gpuyard import kinds
from gpuyard.plan.model import Recipe

if TYPE_CHECKING:
    from gpuyard.findings import Finding
    from gpuyard.plan.faults import Fault
    from gpuyard.plan.model import AnyWorkload
    from gpuyard.spec.cluster import Cluster
    from gpuyard.spec.stack import Entry


class Runtime(ABC):
    """The folder shell/ beside its module holds its part of a script. docs/adding-a-site.md lists the functions."""

    programs: tuple[str, ...]
    """The first of these that is on a machine's PATH is used."""
    image_artifact: str | None = None
    """The registry's name for the form in which it needs an image, if it starts containers."""
    runs_sifs = False
    jobs_are_root = False

    def check_cluster(self, cluster: Entry[Cluster]) -> Iterator[Finding]:
        yield from ()

    def check_workload(self, workload: AnyWorkload) -> Iterator[Fault]:
        yield from ()

    def entry_point(self, args: Sequence[str]) -> str:
        """Shell that starts the image's own entry point, from within the container."""
        raise NotImplementedError

    def local_programs(self, workload: AnyWorkload) -> Iterator[str]:
        """The programs that this machine needs to make the workload's image."""
        if isinstance(workload.image, Recipe) and workload.image.spec.build_on == "local":
            yield "podman"


def runtime_of(cluster: Cluster) -> Runtime:
    name = getattr(cluster, "runtime", None)
    runtime: Runtime = kinds.load(kinds.RUNTIMES[name].runtime if name else kinds.KINDS[cluster.kind].runtime)()
    return runtime


def runtime_for(workload: AnyWorkload) -> Runtime:
    other = kinds.KINDS[workload.cluster.spec.kind].without_image
    runtime: Runtime = kinds.load(other)() if other and workload.image is None else runtime_of(workload.cluster.spec)
    return runtime

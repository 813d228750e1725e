"""A back end is how gpuyard works with a family of clusters. Several kinds may share one."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING

from gpuyard import kinds

if TYPE_CHECKING:
    from gpuyard.discovery.draft import ProfileDraft
    from gpuyard.doctor.examiner import Checks, Examiner
    from gpuyard.execution.needs import Artifacts
    from gpuyard.findings import Finding
    from gpuyard.interfaces.control import JobControl
    from gpuyard.plan.model import AnyWorkload, Identity, Plan
    from gpuyard.provider.schema import RunInputs
    from gpuyard.remote.host import Host
    from gpuyard.remote.transport import Transport
    from gpuyard.resources.cluster import ClusterResources, Shared
    from gpuyard.spec.cluster import Cluster
    from gpuyard.spec.stack import Entry
    from gpuyard.storage.connection import Connection
    from gpuyard.storage.place import Place


class Backend(ABC):
    """`check` and `render` are pure. The other methods import what they need late, so that those two stay quick."""

    @abstractmethod
    def check(self, plan: Plan) -> Iterator[Finding]:
        """Finds what its clusters could not do as written."""

    @abstractmethod
    def render(self, workload: AnyWorkload, artifacts: Artifacts) -> dict[str, str]:
        """The workload's scripts or manifests by file name, with stand-ins for what only the cluster knows."""

    def render_cluster(self, cluster: Entry[Cluster], identity: Identity) -> dict[str, str]:
        """The same for what belongs to no workload."""
        return {}

    @abstractmethod
    def resources(self, cluster: Entry[Cluster], shared: Shared) -> ClusterResources: ...

    @abstractmethod
    def control(self, cluster: Entry[Cluster], identity: Identity) -> JobControl: ...

    @abstractmethod
    def doctor(self, cluster: Entry[Cluster], examiner: Examiner) -> Mapping[str, Checks]:
        """The checks of each of the cluster's machines, by the name that a user knows it by."""

    @abstractmethod
    def discover(self, cluster: Cluster, connect: Callable[[Host], Transport]) -> ProfileDraft:
        """Drafts a profile. Of `cluster` it reads only the kind and the way to log in."""

    def discovery_sign(self, kind: str) -> str | None:
        """Shell that prints something on a machine of this kind."""
        return None

    def logins(self, cluster: Entry[Cluster]) -> dict[str, Host]:
        """The cluster's SSH hosts, by the names that a user knows them by."""
        return {}

    def log_in_ahead(self, cluster: Entry[Cluster]) -> None:
        """Starts in the background what the next `control` of the cluster would have to wait for."""
        return

    def local_programs(self, cluster: Cluster) -> list[str]:
        """The programs other than ssh that `up` needs on this machine."""
        return []

    def submit_once(self, connection: Connection, inputs: RunInputs) -> str:
        """Returns the id of the one run of this version. Only the back ends that keep a folder are asked."""
        raise NotImplementedError

    def place(self, kind: str, transport: Transport, folder: str) -> Place:
        """The stack's folder on one machine. Only the back ends that keep one are asked."""
        raise NotImplementedError


def backend_of(kind: str) -> Backend:
    backend: Backend = kinds.load(kinds.KINDS[kind].backend)()
    return backend

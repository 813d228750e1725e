"""What the components need of a kind of cluster."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import pulumi

from gpuyard.execution.needs import Artifacts
from gpuyard.findings import Finding
from gpuyard.plan.model import AnyWorkload, Job, Plan, Server
from gpuyard.plan.short_hash import short_hash
from gpuyard.provider.schema import JobNamespace
from gpuyard.resources.image import PushedImage
from gpuyard.resources.registries import Registries
from gpuyard.spec.cluster import Cluster
from gpuyard.spec.stack import Entry


@dataclass(frozen=True)
class Shared:
    """What all of a stack's workloads draw on."""

    plan: Plan
    registries: Registries
    secrets: Mapping[str, str]
    images: dict[str, PushedImage]
    """Each image is added under its name when it is declared."""
    data: dict[str, dict[str, Any]] = field(default_factory=dict)
    """This has the `commit` and the `secrets` of each data set that is used."""
    artifacts: Artifacts = field(default_factory=Artifacts)
    taken_names: set[str] = field(default_factory=set)
    """These former names of clusters are in use as aliases. Each can be the alias of one cluster only."""


@dataclass(frozen=True)
class DeclaredJob:
    script: pulumi.Output[str] | None
    """This is the script's path on the cluster."""
    run_id: pulumi.Output[str] | None


class ClusterResources(ABC):
    """The constructor declares no resource, so that every cluster can be surveyed first."""

    def __init__(self, cluster: Entry[Cluster], shared: Shared) -> None:
        self.name, self.spec, self.shared = cluster.name, cluster.spec, shared

    def survey(self) -> list[Finding]:
        """Looks at the live cluster for anything that conflicts with the plan."""
        return []

    def aliases(self, workload: AnyWorkload) -> list[pulumi.Alias]:
        """Returns the names that the workload's component had before."""
        return []

    def where_runs_pull(self) -> JobNamespace | None:
        """Returns the namespace, if runs pull their image from a registry when they start."""
        return None

    @abstractmethod
    def job(self, job: Job, parent: pulumi.Resource, parent_runs: Sequence[pulumi.Output[str]]) -> DeclaredJob:
        """`parent_runs` are the runs that `up` submits of the jobs that it comes after."""

    def server(self, server: Server, parent: pulumi.Resource) -> pulumi.Input[str] | None:
        """Declares the server, and returns its URL without the token, or None if only `gpuyard open` reaches it."""
        raise NotImplementedError

    def finish(self) -> None:
        """This is called once all the cluster's workloads are declared."""
        return


def version_of(*parts: pulumi.Input[str]) -> pulumi.Output[str]:
    return pulumi.Output.all(*parts).apply(short_hash)


def versions(
    declared: pulumi.Input[str], former: pulumi.Input[str], *more: pulumi.Input[str]
) -> dict[str, pulumi.Output[str]]:
    """The inputs of a `Versioned` resource. `former` is what the first release hashed, and both go with `more`."""
    return {"version": version_of(declared, *more), "format_1_version": version_of(former, *more)}

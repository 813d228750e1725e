"""Where a stack's data is on Kubernetes, and the claims that `up` makes for a workload's data and volumes."""

from collections.abc import Iterator
from typing import NamedTuple

from gpuyard.backends.kubernetes import names
from gpuyard.backends.kubernetes.cluster import KubernetesCluster
from gpuyard.plan.model import AnyWorkload, Identity
from gpuyard.spec.cluster import Volume

STAGED = "/gpuyard-staged"


class Home(NamedTuple):
    volume: Volume
    folder: str
    """This is empty, or ends with a slash."""

    @property
    def claim(self) -> str:
        return str(self.volume.claim)


def home_of(cluster: KubernetesCluster, identity: Identity) -> Home:
    name, _, folder = (cluster.data_dir or "").partition("/")
    if name in cluster.volumes:
        return Home(cluster.volume(name), f"{folder.strip('/')}/".lstrip("/"))
    return Home(Volume.model_construct(claim=names.data_name(identity), **dict(cluster.data_volume)), "")


def volumes_to_make(workload: AnyWorkload, code_is_large: bool = False) -> Iterator[Volume]:
    own = [home_of(workload.on(KubernetesCluster), workload.identity).volume] if workload.data or code_is_large else []
    return iter({each.claim: each for each in (*own, *(m.volume for m in workload.mounts)) if each.size}.values())

"""Hands an address, a context or a declared cluster to the back end that drafts its profile."""

from collections.abc import Callable, Sequence
from functools import cache

from gpuyard import kinds
from gpuyard.discovery.answers import ask
from gpuyard.discovery.draft import ProfileDraft
from gpuyard.findings import GpuyardError, Origin
from gpuyard.interfaces.backend import backend_of
from gpuyard.remote.connect import connect
from gpuyard.remote.host import Host
from gpuyard.remote.transport import Transport
from gpuyard.spec.base import Model, SshAddress
from gpuyard.spec.cluster import Cluster, kinds_with, model_of
from gpuyard.spec.validation import validate

_SUBJECT = "the command line"


class _Addresses(Model):
    hosts: tuple[SshAddress, ...]
    jump: SshAddress | None = None


def of_cluster(cluster: Cluster, log_in: Callable[[Host], Transport] = connect) -> ProfileDraft:
    return backend_of(cluster.kind).discover(cluster, log_in)


def of_context(context: str, namespace: str | None) -> ProfileDraft:
    return of_cluster(_cluster(kinds_with("context")[0], context=context, namespace=namespace))


def of_addresses(addresses: Sequence[str], jump: str | None, kind: str | None) -> ProfileDraft:
    """Without `kind`, the first machine is asked which scheduler or runtime it has."""
    validate(_Addresses, {"hosts": addresses, "jump": jump}, Origin(), _SUBJECT)
    log_in = cache(connect)
    kind = kind or _kind_of(log_in(Host(addresses[0], jump)))
    if kind in kinds_with("hosts"):
        return of_cluster(_cluster(kind, hosts=addresses, jump=jump), log_in)
    if addresses[1:]:
        raise GpuyardError(f"{addresses[0]} is a {kind} cluster, which has one login node.", "Give one address.")
    return of_cluster(_cluster(kind, ssh=addresses[0], jump=jump), log_in)


def _cluster(kind: str, **keys: object) -> Cluster:
    return validate(model_of(kind), {"kind": kind, **keys}, Origin(), _SUBJECT)


def _kind_of(transport: Transport) -> str:
    signs = {kind: sign for kind in kinds.KINDS if (sign := backend_of(kind).discovery_sign(kind))}
    for kind, answer in ask(transport, signs).items():
        if answer.text:
            return kind
    # The last kind needs nothing but GPUs.
    *others, _ = (model_of(kind).capabilities.title for kind in signs)
    cause = f"A login shell on {transport.address} has neither {', '.join(others)} nor GPUs."
    raise GpuyardError(cause, "Give the cluster's login node. If its scheduler is a module, load that in ~/.profile.")

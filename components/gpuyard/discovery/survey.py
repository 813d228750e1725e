"""Putting the questions to a cluster, and the answers into a profile."""

from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from datetime import date

from gpuyard.backends.batch import discovery as login_node
from gpuyard.backends.hosts import discovery as podman
from gpuyard.backends.kubernetes import discovery
from gpuyard.backends.kubernetes.kubectl import Kubectl
from gpuyard.discovery.answers import Answers, ask
from gpuyard.discovery.draft import Draft
from gpuyard.findings import GpuyardError
from gpuyard.remote.connect import connect
from gpuyard.remote.host import Host
from gpuyard.remote.transport import Transport
from gpuyard.schedulers.pbs import discovery as pbs
from gpuyard.schedulers.slurm import discovery as slurm
from gpuyard.spec.cluster import Cluster, Kind

# In this order: Slurm can come with PBS's commands, and a login node with Podman.
_SIGNS: dict[Kind, str] = {"slurm": slurm.SIGN, "pbs": pbs.SIGN, "podman": podman.SIGN}
_SCHEDULERS: dict[Kind, tuple[Mapping[str, str], Callable[[Answers, Draft], None]]] = {
    "slurm": (slurm.QUESTIONS, slurm.read),
    "pbs": (pbs.QUESTIONS, pbs.read),
}


def _draft(kind: Kind, place: str) -> Draft:
    source = f"gpuyard discover, on {date.today()}"
    return Draft({"description": f"The {kind} cluster at {place}", "sources": [source], "kind": kind})


def of_kubernetes(context: str | None, namespace: str | None) -> Draft:
    kubectl = Kubectl(context, namespace)
    draft = _draft("kubernetes", kubectl.server())
    draft.learn(context=context or kubectl.run("config", "current-context").strip())
    draft.learn(namespace=kubectl.resolved_namespace())
    discovery.read(discovery.look(kubectl), draft)
    return draft


def over_ssh(access: Cluster, kind: Kind | None) -> Draft:
    """`access` has the keys that say how to log in: `ssh`, or else `hosts`. Without `kind`, the first host tells."""
    hosts = {host.name: Host.among(access, host) for host in access.hosts} or {str(access.ssh): Host.of(access)}
    transports = {name: connect(host) for name, host in hosts.items()}
    first = next(iter(transports.values()))
    kind = kind or _kind_of(first)
    draft = _draft(kind, ", ".join(hosts))
    keys = access.model_dump(mode="json", by_alias=True, exclude_defaults=True)
    login = {key: keys.get(key) for key in ("jump", "transport", "kerberos")}
    if kind == "podman":
        listed = [host["ssh"] if len(host) == 1 else host for host in keys.get("hosts", ())]
        draft.learn(hosts=listed or [access.ssh], **login)
        # The first alone, so that a wrong key is refused once and not by every host.
        first.log_in_once()
        with ThreadPoolExecutor(len(hosts)) as pool:
            answers = pool.map(lambda transport: ask(transport, podman.QUESTIONS), transports.values())
            podman.read(dict(zip(hosts, answers, strict=True)), draft)
        return draft
    if len(hosts) > 1:
        raise GpuyardError(f"{first.address} is a {kind} cluster, which has one login node.", "Give one address.")
    questions, read = _SCHEDULERS[kind]
    told = ask(first, {**login_node.QUESTIONS, **questions})
    draft.learn(ssh=first.address, **login)
    login_node.read(told, draft)
    read(told, draft)
    return draft


def _kind_of(transport: Transport) -> Kind:
    answers = ask(transport, {str(kind): sign for kind, sign in _SIGNS.items()})
    for kind in _SIGNS:
        if answers[kind].text:
            return kind
    cause = f"A login shell on {transport.address} has neither Slurm, PBS nor Podman."
    raise GpuyardError(cause, "Give the cluster's login node. If its scheduler is a module, load that in ~/.profile.")

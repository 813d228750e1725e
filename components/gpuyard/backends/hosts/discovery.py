"""Drafts a profile from Podman hosts and their GPUs."""

import re
from collections.abc import Callable, Iterator, Mapping

from gpuyard.backends.hosts import cdi
from gpuyard.backends.hosts.cluster import HostsCluster
from gpuyard.backends.hosts.host import login_of
from gpuyard.backends.hosts.runtime import host_runtime
from gpuyard.discovery.answers import Answers, ask
from gpuyard.discovery.draft import NVIDIA, ProfileDraft, new_draft
from gpuyard.discovery.nodes import Shape, largest, mixed_note, number, several_models, unanimous
from gpuyard.findings import counted
from gpuyard.remote.host import Host
from gpuyard.remote.threads import side_by_side
from gpuyard.remote.transport import Transport
from gpuyard.sites.gpu_tables import gpus_named

_VERSION = r"[0-9]{1,9}(?:\.[0-9]{1,9}){1,2}"
QUESTIONS = {
    "machine": "uname -m",
    "cpus": "getconf _NPROCESSORS_ONLN",
    "memory_kib": "awk '/^MemTotal:/ {print $2}' /proc/meminfo",
    "gpus": "nvidia-smi --query-gpu=name,memory.total,driver_version --format=csv,noheader,nounits",
    "driver": "cat /proc/driver/nvidia/version",
    "cdi": cdi.PRINT,
}


def discover(cluster: HostsCluster, connect: Callable[[Host], Transport]) -> ProfileDraft:
    transports = {host.name: connect(login_of(cluster, host)) for host in cluster.hosts}
    draft = new_draft(cluster.kind, ", ".join(transports))
    keys = cluster.changed_keys("hosts", "jump", "transport", "kerberos")
    draft.learn(**keys | {"hosts": [host["ssh"] if len(host) == 1 else host for host in keys["hosts"]]})
    # The first host is tried alone, so that a wrong key is refused once and not by every host.
    next(iter(transports.values())).log_in_once()
    answers = side_by_side(transports.values(), lambda transport: ask(transport, QUESTIONS))
    read(dict(zip(transports, answers, strict=True)), draft)
    return draft


def read(hosts: Mapping[str, Answers], draft: ProfileDraft) -> None:
    shapes, drivers, kinds, remarks, silent = [], list[str](), set(), [], []
    for name, answers in hosts.items():
        devices = {(kind, n) for kind, n in cdi.devices_in(answers["cdi"].output) if kind.endswith("/gpu")}
        cards = list(_cards(answers["gpus"].text))
        count, kib = len(devices) or len(cards), number(answers["memory_kib"].text)
        cpus, memory = number(answers["cpus"].text), kib and kib // 1024
        own = [Shape(cpus, memory, count, _model(model), number(mib)) for model, mib, _ in cards]
        shapes += own or [Shape(cpus, memory, count)]
        kinds |= {kind for kind, _ in devices}
        loaded = [card[2] for card in cards] or re.findall(rf"(?m)^NVRM.*? ({_VERSION}) ", answers["driver"].text)
        drivers += (loaded[:1] or [""]) if count else []
        remarks.append(f"{name} has {counted(count, 'GPU')}.")
        if cards and not devices and host_runtime(draft.values["kind"]).image_artifact:
            remarks.append(f"Containers can't have them before {cdi.GENERATE}.")
        if count and not cards:
            silent.append(name)
    if silent:
        draft.unknown["node.gpu_model"] = f"nvidia-smi doesn't answer on {', '.join(silent)}."
    draft.notes |= {"hosts": " ".join(remarks), "node": mixed_note(shapes)}
    draft.learn_platform(answers["machine"].text for answers in hosts.values())
    draft.learn(node=largest(shapes), gpu_models=several_models(shapes))
    if (kind := unanimous(kinds)) != NVIDIA:
        draft.learn(gpu_resource=kind)
    draft.learn_driver(drivers, "Not every host with GPUs shows an NVIDIA driver.")
    draft.notes["driver"] = "The oldest of the hosts'." * (len(set(drivers)) > 1)


def _cards(listing: str) -> Iterator[list[str]]:
    """Yields the model, the memory and the driver of each GPU that nvidia-smi lists."""
    for line in listing.splitlines():
        cells = [cell.strip() for cell in line.rsplit(",", 2)]
        if len(cells) == 3 and cells[0] and re.fullmatch(_VERSION, cells[2]):
            yield cells


def _model(name: str) -> str:
    fitting = gpus_named(name)
    return fitting[0].name if len(fitting) == 1 else name

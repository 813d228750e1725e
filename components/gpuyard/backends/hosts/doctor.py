"""The checks of one host."""

import re
from collections.abc import Iterator, Sequence

from gpuyard import shell
from gpuyard.backends.hosts import cdi
from gpuyard.backends.hosts.checks import workloads_on
from gpuyard.backends.hosts.cluster import HostKeys, HostsCluster
from gpuyard.backends.hosts.host import Machine, login_of
from gpuyard.backends.hosts.persistence import LINGERS
from gpuyard.backends.hosts.runtime import host_runtime
from gpuyard.discovery.answers import Answer, ask
from gpuyard.doctor.check import Check, catching_failure, failed, ok, warning
from gpuyard.doctor.examiner import Examiner
from gpuyard.doctor.machine import check_machine
from gpuyard.doctor.registries import Registries, pulled_by
from gpuyard.findings import counted
from gpuyard.plan.model import AnyWorkload
from gpuyard.sites.gpu_tables import dotted, version

OLDEST_PODMAN = (4, 1)


def check(examiner: Examiner, cluster_name: str, cluster: HostsCluster, host: HostKeys) -> Iterator[Check]:
    login = login_of(cluster, host)
    transport = examiner.log_in(login)
    yield from check_machine(transport, host.dir or cluster.dir)
    # It works in the home folder, so that a faulty `dir` hides no other check.
    machine = Machine(
        host.name, login, transport, "~", host.address, host.gpus, cluster.gpu_resource, host_runtime(cluster.kind)
    )
    here = workloads_on(examiner.plan, cluster_name, host)
    if machine.runtime.image_artifact:
        yield from catching_failure("runtime", lambda: _podman(machine, here, examiner.registries))
    else:
        yield from catching_failure("runtime", lambda: _gpus(machine, here))


def _gpus(machine: Machine, workloads: Sequence[AnyWorkload]) -> Iterator[Check]:
    count, needed = len(machine.survey().facts.gpus), max((each.request.gpus for each in workloads), default=0)
    cause = f"A workload asks for {counted(needed, 'GPU')}, and the host has {count}."
    yield (
        failed("gpus", cause, "Lower its `gpus`, or check `nvidia-smi`.") if needed > count else ok("gpus", str(count))
    )


def _podman(machine: Machine, workloads: Sequence[AnyWorkload], registries: Registries) -> Iterator[Check]:
    images = pulled_by(workloads)
    present = {name: f"podman image exists {shell.quote(name)}" for name in images}
    answers = ask(machine.transport, {"podman": "podman --version", "linger": LINGERS, "cdi": cdi.PRINT, **present})
    yield _linger(answers["linger"])
    survey = machine.survey()
    found = re.search(r"\d+\.\d+", answers["podman"].text)
    if found and version(found[0]) < OLDEST_PODMAN:
        fix = f"Ask its administrator for Podman {dotted(OLDEST_PODMAN)} or later."
        yield failed("runtime", f"Podman {found[0]} is too old to give a container GPUs.", fix)
    else:
        yield ok("runtime", answers["podman"].text)
    needed = max((workload.request.gpus for workload in workloads), default=0)
    if not survey.has_gpus:
        fix = f"Ask its administrator to run {cdi.GENERATE}."
        yield failed("cdi", f"No CDI specification lists {machine.gpu_kind}.", fix, is_fatal=bool(needed))
    elif found and (newer := cdi.too_new(answers["cdi"].text, version(found[0]))):
        cause = f"Podman {found[0]} can't read a CDI specification of version {newer}, so no container gets a GPU."
        fix = "Ask its administrator for Podman 5.1, or for a specification from an NVIDIA toolkit before 1.19."
        yield failed("cdi", cause, fix, is_fatal=bool(needed))
    elif needed > (count := len(survey.facts.gpus)):
        yield failed("cdi", f"A workload asks for {needed} GPUs, and the host has {count}.", "Lower its `gpus`.")
    else:
        yield ok("cdi", f"{count} of {machine.gpu_kind}")
    for name, image in images.items():
        yield registries.check_image(image) if answers[name].status else ok("image", f"{name} is on the host")


def _linger(answer: Answer) -> Check:
    if answer.text == "yes":
        return ok("linger", "containers outlast a logout")
    if answer.text == "no":
        fix = "Run `loginctl enable-linger` there. If that is refused, ask its administrator to."
        return failed("linger", "It is off, so containers end when you log out.", fix)
    cause = "The host has no systemd login manager, so containers don't return after a reboot."
    return warning("linger", cause, "After a reboot, run `gpuyard start` or `pulumi up`.")

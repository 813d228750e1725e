"""What Podman needs of a workload."""

import re
from collections.abc import Iterator

from gpuyard import shell
from gpuyard.backends.hosts import cdi
from gpuyard.backends.hosts.container_spec import container_options, late_variables, plain_variables, variables
from gpuyard.backends.hosts.placement import Facts
from gpuyard.backends.hosts.runtime import HostRuntime, Offer
from gpuyard.execution import in_container, settings
from gpuyard.execution.needs import Needs
from gpuyard.execution.script import function, own_part
from gpuyard.findings import GpuyardError
from gpuyard.plan.faults import Fault
from gpuyard.plan.model import AnyWorkload, ImageFile, Recipe

_LISTING = own_part("labels: runtimes/podman")
_CGROUPS = "{{.Host.CgroupsVersion}} {{.Host.Security.Rootless}} {{.Host.CgroupControllers}}"


class Podman(HostRuntime):
    programs = ("podman",)
    image_artifact = "host_image"
    has_servers = jobs_are_root = True
    sign = "command -v podman"
    survey = f"command -v podman >/dev/null || exit 127\npodman info --format '{_CGROUPS}' || exit\n{cdi.PRINT}"
    list_tags = f"{_LISTING}list_labels '<uses>' --all --filter label=gpuyard.uses"
    list_running = f"{_LISTING}list_labels 'running <run>' --filter label=gpuyard.run"
    list_held_gpus = (
        f"{_LISTING}list_labels '<gpus>' --all --filter label=gpuyard.stack --filter=status={{created,running}}"
    )

    def read_survey(self, printed: str, gpu_kind: str) -> Offer:
        head, _, specifications = printed.partition(cdi.BREAK)
        cgroups, rootless, *controllers = re.findall(r"\w+", head.splitlines()[-1])
        present = sorted({number for kind, number in cdi.devices_in(specifications) if kind == gpu_kind})
        return Offer(tuple(present), tuple(controllers) if cgroups == "v2" or rootless == "false" else ())

    def unusable(self, host: str, status: int, said: str) -> GpuyardError:
        cause = f"Podman on {host} " + ("is missing." if status == 127 else f"doesn't work: {said}.")
        return GpuyardError(cause, "Ask its administrator for rootless Podman 4.1 or later, or use `kind: ssh`.")

    def without_gpus(self, host: str, gpu_kind: str, are_declared: bool) -> GpuyardError:
        cause = f"{host} has no CDI specification of {gpu_kind}, so no container can have a GPU."
        return GpuyardError(cause, f"Ask its administrator to run {cdi.GENERATE}.")

    def remove_run(self, label: str) -> str:
        return f"podman ps --all --quiet --filter label=gpuyard.run={label} | xargs -r podman rm --force"

    def enter_run(self, label: str, script: str, options: str) -> str:
        container = f'"$(podman ps --quiet --filter label=gpuyard.run={label} | tail -n 1)"'
        return f"podman exec {options}{container} {shell.join([*shell.RUN_SCRIPT, script])}"

    def environment(self, workload: AnyWorkload, needs: Needs, rank: int) -> list[str]:
        return [*in_container.without_rendezvous(workload), *late_variables(workload, variables(workload, rank))]

    def settings(self, workload: AnyWorkload, needs: Needs, facts: Facts, rank: int) -> Iterator[str]:
        yield f"GPUYARD_IMAGE={needs.image_location(workload)}"
        yield settings.mounts(workload)
        yield function("add_options", _option_lines(workload, needs, facts, rank))

    def check_workload(self, workload: AnyWorkload) -> Iterator[Fault]:
        image = workload.image
        if (isinstance(image, ImageFile) and image.path) or (isinstance(image, Recipe) and image.spec.definition):
            yield "image", "unsupported", "Podman can't run a SIF.", "Use a reference, `from` or a Dockerfile."
        for mount in workload.mounts:
            if mount.volume.claim:
                yield "mounts", "unsupported", "only Kubernetes can mount a claim.", "Give the volume a `path`."
        if workload.spec.run is None and (workload.spec.args is not None or workload.request.kind == "service"):
            for name in (name for name, value in workload.env.items() if shell.references(value)):
                cause = f"{name} refers to another variable, and only `run` has a shell to expand it."
                yield "env", "unsupported", cause, "Use `run`, or write the value out in full."
            if getattr(workload.spec, "pythonpath", ()) or getattr(workload.spec, "launch", "") == "per-gpu":
                yield "args", "unsupported", "`pythonpath` and `launch: per-gpu` need a shell.", "Use `run`."


def _option_lines(workload: AnyWorkload, needs: Needs, facts: Facts, rank: int) -> Iterator[str]:
    env = variables(workload, rank)
    if needs.secrets:
        yield f'. "{needs.secrets.location}" || exit'
    # Podman would turn a CRLF in an argument into a newline, so it takes such a value from its own environment.
    for name, value in plain_variables(env).items():
        if "\r" in value:
            yield f"{name}={shell.quote(value)} && export {name}"
    yield "gpuyard_options+=("
    yield from (f"    {option}" for option in container_options(workload, facts, rank, env))
    yield ")"

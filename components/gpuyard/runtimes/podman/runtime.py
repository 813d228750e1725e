"""What Podman needs of a workload."""

from collections.abc import Iterator

from gpuyard import shell
from gpuyard.interfaces.runtime import Runtime
from gpuyard.plan.faults import Fault
from gpuyard.plan.model import AnyWorkload, ImageFile, Recipe


class Podman(Runtime):
    programs = ("podman",)
    image_artifact = "host_image"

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

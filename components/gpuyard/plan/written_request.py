"""What a workload asks for as it is written, in the plain terms that the rules read."""

import re
from collections.abc import Sequence

from gpuyard.plan.base_images import base_of, full_reference
from gpuyard.plan.model import BuiltImage, ImageFile, ImageSource, Mount, Plan, PulledImage, Request, recipe_of
from gpuyard.spec import workloads
from gpuyard.spec.capabilities import WorkloadKind
from gpuyard.spec.cluster import Cluster
from gpuyard.spec.limits import Feature
from gpuyard.spec.scheduled import Scheduled

_ENDLESS_SLEEP = re.compile(r"\bsleep\s+inf|(^|[\s;&|])(sleep\s+\S+|tail\s+-f\s+/dev/null)\Z")


def ends_in_sleep(command: str) -> bool:
    return bool(_ENDLESS_SLEEP.search(command.rstrip("; \t\r\n")))


def request_of(
    plan: Plan,
    spec: workloads.Workload,
    kind: WorkloadKind,
    cluster: Cluster,
    image: ImageSource | None,
    mounts: Sequence[Mount],
) -> Request:
    capabilities = cluster.capabilities
    scheduled = (
        spec if isinstance(spec, Scheduled) and (kind == "job" or capabilities.notebooks_are_jobs) else Scheduled()
    )
    job = spec if isinstance(spec, workloads.JobSpec) else None
    uses: dict[Feature, object] = {
        "arrays": job and job.points > 1,
        "notebooks": kind == "notebook",
        "ports": job and job.ports,
        "venvs": image and scheduled.venv,
        "own_images": image and not isinstance(image, ImageFile),
        "gpu_servers": not job and spec.gpus.count,
        "sleeping_jobs": job and ends_in_sleep(spec.run or " ".join(spec.args or ())),
    }
    lacks = {
        "time": capabilities.honours(kind, "time") and not scheduled.time,
        "idle_timeout": isinstance(spec, workloads.Notebook) and not spec.idle_timeout,
        "token": isinstance(spec, workloads.Service) and spec.public and not spec.token,
    }
    base, cuda = _base_and_cuda(plan, image)
    return Request(
        kind=kind,
        nodes=getattr(spec, "nodes", 1) * getattr(spec, "replicas", 1),
        gpus=spec.gpus.count,
        gpu_model=spec.gpus.model,
        cpus=spec.cpus,
        memory_mib=spec.memory,
        time_s=scheduled.time,
        queue=scheduled.queue if capabilities.honours(kind, "queue") else None,
        account=scheduled.account or cluster.scheduler_keys.account,
        gpu_memory_mib=scheduled.gpu_memory,
        points=job.points if job else 1,
        restarts=job.requeue.max if job and job.requeue else 0,
        directives=scheduled.directives if capabilities.honours(kind, "directives") else {},
        uses=[feature for feature, is_used in uses.items() if is_used],
        mounts=[mount.path for mount in mounts if mount.volume.path],
        image=base,
        cuda=spec.cuda or cuda,
        other_images=[image.repository] if isinstance(image, BuiltImage) else [],
        lacks=[key for key, is_lacking in lacks.items() if is_lacking],
    )


def _base_and_cuda(plan: Plan, image: ImageSource | None) -> tuple[str | None, str | None]:
    """Returns the image's base, and the CUDA version that the image declares."""
    if recipe := recipe_of(image):
        return plan.once(("base", recipe.name), lambda: base_of(recipe)), recipe.spec.cuda
    if isinstance(image, PulledImage):
        return full_reference(image.reference), image.cuda
    return image.path or None if isinstance(image, ImageFile) else None, None

"""Checks the image against the site's GPUs and driver. What is unknown is not compared."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from gpuyard.plan.gpu_models import gpus_meant_by, word_for
from gpuyard.plan.model import Request
from gpuyard.plan.requests import fits
from gpuyard.rules.cuda_support import Mismatch, driver_mismatch, gpu_mismatch
from gpuyard.rules.gpu_choice import capabilities_within, names_of, possible_gpus
from gpuyard.rules.image_cuda import CudaImage, cuda_image
from gpuyard.rules.violation import Violation
from gpuyard.sites.gpu_tables import Gpu, dotted, releases, toolkits, version
from gpuyard.spec.cluster import Cluster


def check(request: Request, cluster: Cluster) -> Iterator[Violation]:
    image = cuda_image(request.image, request.cuda) if request.gpus else None
    if image is None:
        return
    options = possible_gpus(request, cluster)
    of_gpus = {gpu: gpu_mismatch(image, gpu) for gpu in options.gpus}
    of_driver = {gpu: _driver_mismatch(image, gpu, cluster) for gpu in options.gpus}
    # Some GPUs may fail for their age and the rest for the driver, which leaves none.
    none_works = all(_fails(of_gpus[gpu]) or _fails(of_driver[gpu]) for gpu in options.gpus)
    for rule, mismatches in (("image-gpu", of_gpus), ("image-driver", of_driver)):
        if not any(mismatches.values()):
            continue
        fact = options.fact
        if rule == "image-driver":
            message = f"has {image}, and the driver is {cluster.driver}. {_reasons(mismatches)}"
            # The choice of GPU is to blame only if the driver would do for some other one.
            if not fact or cluster.is_confirmed(fact) or _fails(_driver_mismatch(image, Gpu("any"), cluster)):
                fact = "driver"
        else:
            some = "" if all(mismatches.values()) else ", which doesn't suit every GPU that it may land on"
            message = f"has {image}{some}. {_reasons(mismatches)}"
        is_error = none_works and any(map(_fails, mismatches.values()))
        fix = _fix(image, options.gpus, request, cluster)
        yield Violation(rule, "image", message, fix, fact, only_warns=not is_error)


def _fails(mismatch: Mismatch | None) -> bool:
    return bool(mismatch and mismatch.fails)


def _driver_mismatch(image: CudaImage, gpu: Gpu, cluster: Cluster) -> Mismatch | None:
    return driver_mismatch(image, gpu, version(cluster.driver), cluster.runs_sifs)


def _works(image: CudaImage, gpus: Sequence[Gpu], cluster: Cluster) -> bool:
    return not any(gpu_mismatch(image, gpu) or _driver_mismatch(image, gpu, cluster) for gpu in gpus)


def _reasons(mismatches: dict[Gpu, Mismatch | None]) -> str:
    groups = defaultdict(list)
    for gpu, mismatch in mismatches.items():
        if mismatch:
            groups[mismatch.reason].append(gpu)
    return " ".join(f"On {names_of(gpus)}, {reason}." for reason, gpus in groups.items())


def _fix(image: CudaImage, gpus: Sequence[Gpu], request: Request, cluster: Cluster) -> str:
    all_are_amd = all(gpu.vendor == "amd" for gpu in gpus)
    rocm = "use an image that is built for ROCm, such as one of rocm/pytorch" + ", with no `cuda`" * bool(request.cuda)
    other_image = _suggest_release(image, gpus, request, cluster) or _suggest_cuda(image, gpus, request, cluster)
    ways = (_suggest_gpus(image, gpus, request, cluster), rocm if all_are_amd else other_image)
    otherwise = "check the cluster's `driver` and GPU models, since no CUDA suits them all"
    text = ", or ".join(filter(None, ways)) or otherwise
    return f"{text[0].upper()}{text[1:]}."


def _suggest_gpus(image: CudaImage, gpus: Sequence[Gpu], request: Request, cluster: Cluster) -> str | None:
    good = [gpu for gpu in gpus if _works(image, [gpu], cluster)]
    if good and (directive := cluster.gpu_directives[0]):
        # The new value replaces the old, so it is chosen among the GPUs that the old one shut out too.
        wider = possible_gpus(request, cluster, by_capability=False)
        if value := capabilities_within(good, wider.gpus):
            return f'set `{directive}: "{value}"` under `directives`'
    for gpu in sorted(good, key=lambda gpu: gpu.capability, reverse=True):
        if name := _name_that_selects(gpu, cluster):
            return f"set `gpus: {name}:{request.gpus}`"
    for name, queue in cluster.queues.items():
        moved = replace(request, queue=name)
        is_open = queue.automatic and queue.node.gpu_model and fits(moved, queue)
        if is_open and _works(image, possible_gpus(moved, cluster).gpus, cluster):
            return f"set `queue: {name}`"
    return None


def _name_that_selects(gpu: Gpu, cluster: Cluster) -> str | None:
    """Returns the name to write under `gpus`, on a cluster that can select GPUs by model."""
    if not cluster.gpu_selection:
        return None
    if word_for(gpu.name, cluster.gpu_words):
        return gpu.name
    written = next((model for model in cluster.gpu_models if gpu in gpus_meant_by(model)), gpu.name)
    if cluster.gpu_selection == "label" and written not in gpu.labels:
        return gpu.labels[0] if len(gpu.labels) == 1 else None
    return written


def _suggest_release(image: CudaImage, gpus: Sequence[Gpu], request: Request, cluster: Cluster) -> str | None:
    """Suggests the nearest release that works. For an image from the site's catalogue, that comes first."""
    if not (own := image.release):
        return None
    suffix = f"-{image.variant}-py3" if image.variant else "-py3"
    published = {
        f"nvcr.io/nvidia/{release.framework}:{release.name}{suffix}": CudaImage(release.cuda, release, image.variant)
        for release in releases().values()
        if not release.unconfirmed and (not image.variant or image.variant in release.variants)
    }
    # An image from the catalogue needs no pull.
    catalogue = {name: cuda_image(path) for name, path in cluster.images.items()}
    for images in (catalogue if request.image in cluster.images.values() else {}, published):
        working = {
            name: other.release.name
            for name, other in images.items()
            if other and other.release and (other.release.framework, other.variant) == (own.framework, image.variant)
            if _works(other, gpus, cluster)
        }
        if working:
            name = min(working, key=lambda name: abs(_month(working[name]) - _month(own.name) - 0.1))
            return f"use `{name}`, the nearest release that works" + ", with no `cuda`" * bool(request.cuda)
    return None


def _month(release: str) -> int:
    year, month = version(release)
    return year * 12 + month


def _suggest_cuda(image: CudaImage, gpus: Sequence[Gpu], request: Request, cluster: Cluster) -> str | None:
    working = [row.cuda for row in toolkits() if _works(CudaImage(row.cuda), gpus, cluster)]
    if not working:
        return None
    nearest = max((cuda for cuda in working if cuda <= image.cuda), default=min(working))
    whole_minor = all(row.cuda in working for row in toolkits() if row.cuda[:2] == nearest[:2])
    text = dotted(nearest[:2] if whole_minor else nearest)
    source = " that is not one of NGC's releases" if image.release else ""
    return f"use an image with CUDA {text}{source}" + (f', and declare `cuda: "{text}"`' if request.cuda else "")

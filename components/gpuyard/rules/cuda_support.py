"""Whether an image runs on a GPU, and with a driver. The first condition that holds decides."""

from dataclasses import dataclass

from gpuyard.rules.image_cuda import CudaImage
from gpuyard.sites.gpu_tables import Gpu, Version, dotted, is_below, toolkit


@dataclass(frozen=True)
class Mismatch:
    reason: str
    fails: bool = False
    """True if the image is sure to fail, and false if it may still run."""


def _failure(reason: str, unconfirmed: tuple[str, ...], *deciding: str) -> Mismatch:
    if set(unconfirmed) & set(deciding):
        return Mismatch(f"{reason}, by a figure that is unconfirmed")
    return Mismatch(reason, fails=True)


def gpu_mismatch(image: CudaImage, gpu: Gpu) -> Mismatch | None:
    release = image.release
    unconfirmed = gpu.unconfirmed + (release.unconfirmed if release else ())
    if gpu.vendor == "amd":
        return Mismatch("only AMD's ROCm runs, and not CUDA", fails=True)
    if is_below(gpu.last_cuda, image.cuda[:2]):
        return _failure(f"support ended with CUDA {dotted(gpu.last_cuda)}", unconfirmed, "cuda", "last_cuda")
    if not release:
        too_new = is_below(image.cuda[:2], gpu.first_cuda)
        return Mismatch(f"support began with CUDA {dotted(gpu.first_cuda)}, so it may not start") if too_new else None
    if is_below(gpu.capability, release.min_capability):
        reason = f"it needs compute capability {dotted(release.min_capability)} or more"
        return _failure(reason, unconfirmed, "compute_capability", "min_compute_capability")
    if not is_below(release.max_capability, gpu.capability):
        return None
    newest = f"it knows compute capabilities only up to {dotted(release.max_capability)}"
    if gpu.capability[0] > release.max_capability[0]:
        return Mismatch(f"{newest}, so no compiled kernel fits, and it will fail or start very slowly")
    return Mismatch(f"{newest}, so its start-up check may refuse the GPU")


def driver_mismatch(image: CudaImage, gpu: Gpu, driver: Version, under_singularity: bool) -> Mismatch | None:
    if not driver or gpu.vendor == "amd":
        return None
    release, cuda_toolkit = image.release, toolkit(image.cuda)
    needed = release.min_driver if release else cuda_toolkit.min_driver if cuda_toolkit else ()
    if not is_below(driver, needed):
        return None
    driver_name = ".".join(f"{part:02}" for part in needed)
    needs = f"it needs {driver_name} or newer"
    forward = release.forward_drivers if release else ()
    is_listed = any(driver[0] == entry[0] and not is_below(driver, entry) for entry in forward)
    if is_listed and gpu.data_center:
        reason = f"{needs}, or else its own compatibility libraries, which may not take effect under Singularity"
        return Mismatch(reason) if under_singularity else None
    if cuda_toolkit and cuda_toolkit.min_driver_of_major and not is_below(driver, cuda_toolkit.min_driver_of_major):
        return Mismatch(f"{needs} for all its features, and code that is compiled at run time may fail")
    if is_listed:
        return Mismatch(f"{needs}, or else its own compatibility libraries, which are meant for data-centre GPUs")
    if not forward and gpu.data_center is not False:
        return Mismatch(f"{needs}, unless it has compatibility libraries for this driver and a data-centre GPU")
    return _failure(needs, release.unconfirmed if release else (), "cuda", "min_driver")

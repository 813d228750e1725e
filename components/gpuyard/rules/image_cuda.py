"""What an image's name tells of its CUDA."""

import re
from dataclasses import dataclass

from gpuyard import shell
from gpuyard.sites.gpu_tables import Release, Version, dotted, releases, version
from gpuyard.spec.images import Reference

_FRAMEWORKS = {"pytorch": "PyTorch", "tensorflow": "TensorFlow"}
# As in a tag, or in a file's name: PyTorch:24.10-py3.SIF, pytorch_21.11-py3.sif, tf2-NGC-21-03-py3.sif.
_NGC_RELEASE = re.compile(r"(?:^|[-_])(pytorch|tensorflow|tf[12]?)[-_:](?:ngc[-_])?(\d\d)[.-](\d\d)(?!\d)")
_FROM_NGC = re.compile(r"(^|/)nvcr\.io/|(^|/)nvidia/|(?<![a-z])ngc(?![a-z])")
_MONTHLY = re.compile(r":\d\d\.\d\d(?![\d.])")
_CUDA_IMAGE = re.compile(r"^cuda(?:gl)?[:_](\d{1,2}\.\d(?:\.\d+)?)(?![\d])")
_TORCH_IMAGE = re.compile(r"^pytorch[:_].*-cuda(\d{1,2}\.\d)(?!\d)")


@dataclass(frozen=True)
class CudaImage:
    """An image that needs an NVIDIA GPU. The version may be unknown."""

    cuda: Version = ()
    release: Release | None = None
    variant: str = ""
    """It is tf1 or tf2 for TensorFlow, and empty otherwise."""

    def __str__(self) -> str:
        if self.release:
            return f"NGC's {_FRAMEWORKS[self.release.framework]} {self.release.name} (CUDA {dotted(self.cuda[:2])})"
        return f"an image with CUDA {dotted(self.cuda)}".strip()


def cuda_image(name: str | None, declared: str | None = None) -> CudaImage | None:
    """A declared version that differs from the name's wins: the build may have added another."""
    named, cuda = _by_name(name) if name else None, version(declared)
    if not cuda or (named and named.cuda[: len(cuda[:2])] == cuda[:2]):
        return named
    return CudaImage(cuda)


def _by_name(name: str) -> CudaImage | None:
    reference = None if name.startswith((*shell.FULL_PATH_STARTS, ".")) else Reference.parse(name)
    whole = (f"{reference.repository}:{reference.tag or ''}" if reference else name).lower()
    last = whole.rpartition("/")[2]
    if "rocm" in whole:
        return None
    # Under a mirror or in a catalogue, only `py3` tells a release from somebody's date.
    if (ngc := _NGC_RELEASE.search(last)) and (_FROM_NGC.search(whole) or "-py3" in last):
        framework = "pytorch" if ngc[1] == "pytorch" else "tensorflow"
        # The images for integrated GPUs share the numbers, and nothing else.
        release = None if "igpu" in last else releases().get((framework, f"{ngc[2]}.{ngc[3]}"))
        variant = "" if framework == "pytorch" else "tf1" if "tf1" in last else "tf2"
        return CudaImage(release.cuda, release, variant) if release else CudaImage()
    if tagged := _CUDA_IMAGE.search(last) or _TORCH_IMAGE.search(last):
        return CudaImage(version(tagged[1]))
    is_monthly = re.search(r"(^|/)nvidia/", whole) and _MONTHLY.search(last)
    return CudaImage() if reference and (is_monthly or reference.path.endswith("nvidia/cuda")) else None

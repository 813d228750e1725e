"""The tables of GPU models, NGC releases and CUDA's drivers. Each is read when it is first needed."""

import csv
import re
from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

Version = tuple[int, ...]
"""An unknown version is empty."""

_FOLDER = Path(__file__).parent / "tables"
_MIG_SLICE = re.compile(r"(?i)(?:-MIG-|_)(\d{1,4}g\.(\d{1,4})gb)$")


@dataclass(frozen=True)
class Gpu:
    name: str
    vendor: str | None = None
    capability: Version = ()
    memory_mib: int | None = None
    first_cuda: Version = ()
    last_cuda: Version = ()
    data_center: bool | None = None
    labels: tuple[str, ...] = ()
    unconfirmed: tuple[str, ...] = ()


@dataclass(frozen=True)
class Release:
    framework: str
    name: str
    variants: tuple[str, ...]
    cuda: Version
    min_driver: Version
    forward_drivers: tuple[Version, ...]
    min_capability: Version
    max_capability: Version
    unconfirmed: tuple[str, ...]


@dataclass(frozen=True)
class Toolkit:
    cuda: Version
    min_driver: Version
    min_driver_of_major: Version
    """With this older driver the toolkit still runs, but with fewer features."""


def version(text: str | None) -> Version:
    return tuple(map(int, text.split("."))) if text else ()


def dotted(number: Version) -> str:
    return ".".join(map(str, number))


def is_below(one: Version, other: Version) -> bool:
    """Compares only the parts that both have, so 450 is not below 450.80, and an unknown version is below none."""
    shared = min(len(one), len(other))
    return one[:shared] < other[:shared]


def plain_name(model: str) -> str:
    return re.sub(r"[\W_]", "", model).lower().removeprefix("nvidia")


def gpus_named(model: str) -> tuple[Gpu, ...]:
    """Matches whole aliases only, since `a10` is inside `a100`. A name without the memory may fit several GPUs."""
    model = re.sub(r"(?i)-SHARED$", "", model)
    if part := _MIG_SLICE.search(model):
        whole = _gpus_by_alias().get(plain_name(re.sub(r"(?i)-SHARED$", "", model[: part.start()])), ())
        memory = int(part[2]) * 1024
        return tuple(replace(gpu, name=f"{gpu.name} {part[1].lower()}", memory_mib=memory) for gpu in whole)
    return tuple(_gpus_by_alias().get(plain_name(model), ()))


@cache
def _gpus_by_alias() -> dict[str, list[Gpu]]:
    found = defaultdict(list)
    for row in _rows("gpu-models"):
        gpu = Gpu(
            name=row["name"],
            vendor=row["vendor"],
            capability=version(row["compute_capability"]),
            memory_mib=int(row["memory_gb"]) * 1024 if row["memory_gb"] else None,
            first_cuda=version(row["first_cuda"]),
            last_cuda=version(row["last_cuda"]),
            data_center={"yes": True, "no": False}.get(row["data_center"]),
            labels=_listed(row["k8s_product_labels"]),
            unconfirmed=_listed(row["unconfirmed"]),
        )
        for alias in set(map(plain_name, (gpu.name, *gpu.labels, *_listed(row["slurm_gres_types"])))):
            found[alias].append(gpu)
    return dict(found)


@cache
def releases() -> dict[tuple[str, str], Release]:
    """Returns the NGC releases by their framework and name."""
    return {
        (row["framework"], row["release"]): Release(
            framework=row["framework"],
            name=row["release"],
            variants=_listed(row["variants"]),
            cuda=version(row["cuda"]),
            min_driver=version(row["min_driver"]),
            forward_drivers=tuple(map(version, _listed(row["forward_compatible_drivers"]))),
            min_capability=version(row["min_compute_capability"]),
            max_capability=version(row["max_compute_capability"]),
            unconfirmed=_listed(row["unconfirmed"]),
        )
        for row in _rows("ngc-releases")
    }


@cache
def toolkits() -> tuple[Toolkit, ...]:
    return tuple(
        Toolkit(version(row["cuda"]), version(row["min_linux_driver"]), version(row["minor_compat_min_driver"]))
        for row in _rows("cuda-drivers")
    )


def toolkit(cuda: Version) -> Toolkit | None:
    """Returns the row of exactly this version, or else the first with the same major and minor version."""
    alike = [row for row in toolkits() if cuda and row.cuda[: len(cuda[:2])] == cuda[:2]]
    return next((row for row in alike if row.cuda == cuda), alike[0] if alike else None)


def cuda_of_driver(driver: str | None) -> str:
    """Returns the newest CUDA that the driver runs. With an unknown one it is CUDA 12, whose builds suit most GPUs."""
    fitting = [
        row.cuda
        for row in toolkits()
        if (not is_below(version(driver), row.min_driver) if driver else row.cuda < (13,))
    ]
    return dotted(max(fitting, default=toolkits()[0].cuda)[:2])


def _rows(table: str) -> list[dict[str, str]]:
    return list(csv.DictReader((_FOLDER / f"{table}.csv").read_text(encoding="utf-8").splitlines()))


def _listed(cell: str) -> tuple[str, ...]:
    return tuple(filter(None, cell.split(";")))

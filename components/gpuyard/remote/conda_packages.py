"""Solving for conda packages and downloading them on this machine, which needs no conda for that."""

import asyncio
import os
from collections.abc import Coroutine, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeVar

from rattler import (
    BuildString,
    Client,
    Gateway,
    GenericVirtualPackage,
    PackageName,
    PackageRecord,
    Platform,
    Version,
    solve,
)
from rattler.package_streaming import download_and_extract, download_to_path

from gpuyard.findings import GpuyardError
from gpuyard.plan.sums import cache_folder

T = TypeVar("T")


def conda_platform(machine: str) -> str:
    """`machine` is what `uname -sm` prints."""
    return machine.lower().replace(" ", "-").replace("darwin", "osx").replace("x86_64", "64")


def this_platform() -> str:
    return conda_platform(f"{os.uname().sysname} {os.uname().machine}")


def download(
    specs: Sequence[str], channels: Sequence[str], platform: str, has: Mapping[str, str], folder: Path
) -> list[str]:
    """Returns the files' names in the order of installing. `has` gives the versions of the machine's glibc and CUDA."""

    async def fetch() -> list[str]:
        versions, build = {"unix": "0", "linux": "5.4", **has}, BuildString("0")
        virtual = [
            GenericVirtualPackage(PackageName(f"__{name}"), Version(text), build) for name, text in versions.items()
        ]
        records = await solve(
            channels, specs, platforms=[Platform(platform), Platform("noarch")], virtual_packages=virtual
        )
        client = Client.default_client()
        await asyncio.gather(*(download_to_path(client, each.url, folder / each.file_name) for each in records))
        files = {each.name.normalized: each.file_name for each in records}
        return [files[each.name.normalized] for each in PackageRecord.sort_topologically(list(records))]

    return _finished(fetch(), " ".join(specs))


def unpacked(name: str, platform: str) -> Path:
    """Returns the folder of conda-forge's newest package of this name, which is downloaded once."""
    folder = cache_folder() / "conda" / f"{name}-{platform}"

    async def fetch() -> None:
        (records, *_) = await Gateway().query(["conda-forge"], [Platform(platform)], [name], recursive=False)
        newest = max(records, key=lambda each: (not each.version.is_dev, each.version, each.build_number))
        folder.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=folder.parent) as part:
            await download_and_extract(Client.default_client(), newest.url, Path(part, name))
            with suppress(OSError):  # Another process may have got there first.
                Path(part, name).rename(folder)

    if not folder.is_dir():
        _finished(fetch(), name)
    return folder


def _finished(work: Coroutine[None, None, T], what: str) -> T:
    try:
        return asyncio.run(work)
    # rattler's errors have no base class in common.
    except Exception as error:
        cause = f"This machine can't get {what} from its conda channels: {error}"
        raise GpuyardError(cause, "Check the names and versions, and your network.") from None

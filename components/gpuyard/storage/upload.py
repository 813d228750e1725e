"""Streaming a large file to a host. It goes on where a cut left off, and has its name once its checksum agrees."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from gpuyard import shell
from gpuyard.findings import GpuyardError
from gpuyard.remote import archive
from gpuyard.remote.transport import Transport, UnreachableError
from gpuyard.storage.files import file_functions

_CUT_SHORT = 75
_DAMAGED = "it arrived with another checksum"


class UploadRefusedError(GpuyardError):
    """The host took none of it, so there is nothing to go on from."""


@dataclass(frozen=True)
class Parcel:
    size: int
    checksum: str
    chunks: Callable[[int], Iterator[bytes]]
    """From that byte on."""

    @classmethod
    def of_file(cls, path: Path, checksum: str) -> "Parcel":
        size = path.stat().st_size
        return cls(size, checksum, lambda start: archive.read(path, size - start, start))

    @classmethod
    def at(cls, holder: Transport, path: str) -> "Parcel | None":
        file = shell.quote(path)
        if (found := holder.run(f"{file_functions()}\nwc -c <{file} && checksum {file} large")).status:
            return None
        size, checksum = found.text.split()
        if holder.address == "local":
            return cls.of_file(Path(path), checksum)
        return cls(int(size), checksum, lambda start: archive.output_of(holder, f"tail -c +{start + 1} {file}", path))


def upload(parcel: Parcel, transport: Transport, target: str, progress: Callable[[str], None]) -> None:
    others = """for other in "$target".*part; do [ "$other" = "$part" ] || rm -f "$other"; done"""
    there = int(transport.run_short(f'{_names(parcel, target)}\n{others}\nwc -c <"$part"').text or 0)
    try:
        _send(parcel, min(there, parcel.size), transport, target, progress)
    except UploadRefusedError as error:
        if not there or _DAMAGED not in error.cause:
            raise
        _send(parcel, 0, transport, target, progress)


def _send(parcel: Parcel, start: int, transport: Transport, target: str, progress: Callable[[str], None]) -> None:
    def chunks() -> Iterator[bytes]:
        sent = start
        for chunk in parcel.chunks(start):
            sent += len(chunk)
            progress(f"uploading: {sent >> 20} of {parcel.size >> 20} MiB")
            yield chunk

    script = f"""{file_functions()}
{_names(parcel, target)}
refuse() {{ rm -f "$part"; exit 1; }}
mkdir -p "${{part%/*}}" && touch "$part" || exit
# The sum is taken while the rest arrives. A write that fails ends `tee`, and removes the part.
sum=$({{ cat "$part" && tee /dev/fd/3 | cat >>"$part" || rm -f "$part"; }} 3>&1 | checksum_of_input large)
[ -e "$part" ] || exit
[ "$(wc -c <"$part")" -ge {parcel.size} ] || exit {_CUT_SHORT}
[ "$sum" = {parcel.checksum} ] || {{ echo "{_DAMAGED}" >&2; refuse; }}
mv "$part" "$target" || refuse
"""
    result = transport.run(script, feed=chunks())
    if result.status == _CUT_SHORT:
        raise UnreachableError(f"The upload to {transport.address} was cut short.", "Run `pulumi up` again.")
    if result.status:
        fix = "Check your quota and your rights there. `gpuyard clean --cache` may free some room."
        if _DAMAGED in result.errors:
            fix = "Run `pulumi up` again, and change none of its files meanwhile."
        raise UploadRefusedError(f"{target} can't be uploaded to {transport.address}: {result.tail(2)}", fix)


def _names(parcel: Parcel, target: str) -> str:
    """The part is named by what it will be, so that another build's bytes are never added to it."""
    return f"target={shell.quote(target)} part={shell.quote(f'{target}.{parcel.checksum[:12]}.part')}"

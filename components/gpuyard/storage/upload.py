"""Uploading a large file. It resumes after a lost connection, and gets its name only once its checksum matches."""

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
_SPOOL_DAYS = 7
# Anyone can guess the folder's name, so the script checks that it is ours.
_OPEN_SPOOL = f"""box=${{TMPDIR:-/var/tmp}}/gpuyard-outbox-$(id -u)
[ -d "$box" ] || mkdir -m 700 "$box" || [ -d "$box" ] || exit
[ -O "$box" ] && [ ! -L "$box" ] || {{ echo "$box is someone else's" >&2; exit 1; }}
find "$box" -type f -mtime +{_SPOOL_DAYS - 1} -exec rm -f {{}} +
echo "$box\""""


class UploadRefusedError(GpuyardError):
    """The host kept none of the file, so there is nothing to resume."""


@dataclass(frozen=True)
class Payload:
    size: int
    checksum: str
    chunks: Callable[[int], Iterator[bytes]]
    """Gives the bytes from an offset onwards."""

    @classmethod
    def of_file(cls, path: Path, checksum: str) -> "Payload":
        size = path.stat().st_size
        return cls(size, checksum, lambda start: archive.read(path, size - start, start))

    @classmethod
    def on_host(cls, holder: Transport, path: str) -> "Payload | None":
        file = shell.quote(path)
        if (found := holder.run(f"{file_functions()}\nwc -c <{file} && checksum {file} large")).status:
            return None
        size, checksum = found.text.split()
        if holder.address == "local":
            return cls.of_file(Path(path), checksum)
        return cls(int(size), checksum, lambda start: archive.output_of(holder, f"tail -c +{start + 1} {file}", path))


def spool_path(machine: Transport, name: str) -> str:
    """Returns a private path at which a large file can wait until its upload is complete."""
    if (opened := machine.run_short(_OPEN_SPOOL)).status:
        cause = f"No folder can be made on {machine.address}: {opened.tail()}"
        raise GpuyardError(cause, "Check its free space, or set TMPDIR there.")
    return f"{opened.text.strip()}/{name}"


def upload(payload: Payload, transport: Transport, target: str, progress: Callable[[str], None]) -> None:
    others = """for other in "$target".*part; do [ "$other" = "$part" ] || rm -f "$other"; done"""
    received = int(transport.run_short(f'{_path_variables(payload, target)}\n{others}\nwc -c <"$part"').text or 0)
    try:
        _send(payload, min(received, payload.size), transport, target, progress)
    except UploadRefusedError as error:
        if not received or _DAMAGED not in error.cause:
            raise
        _send(payload, 0, transport, target, progress)


def _send(payload: Payload, start: int, transport: Transport, target: str, progress: Callable[[str], None]) -> None:
    def chunks() -> Iterator[bytes]:
        sent = start
        for chunk in payload.chunks(start):
            sent += len(chunk)
            progress(f"uploading: {sent >> 20} of {payload.size >> 20} MiB")
            yield chunk

    script = f"""{file_functions()}
{_path_variables(payload, target)}
refuse() {{ rm -f "$part"; exit 1; }}
mkdir -p "${{part%/*}}" && touch "$part" || exit
# The sum is taken while the rest arrives. A write that fails ends `tee`, and removes the part.
sum=$({{ cat "$part" && tee /dev/fd/3 | cat >>"$part" || rm -f "$part"; }} 3>&1 | checksum_of_input large)
[ -e "$part" ] || exit
[ "$(wc -c <"$part")" -ge {payload.size} ] || exit {_CUT_SHORT}
[ "$sum" = {payload.checksum} ] || {{ echo "{_DAMAGED}" >&2; refuse; }}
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


def _path_variables(payload: Payload, target: str) -> str:
    """The partial file is named after the checksum, so that another build's bytes are never appended to it."""
    return f"target={shell.quote(target)} part={shell.quote(f'{target}.{payload.checksum[:12]}.part')}"

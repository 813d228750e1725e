"""Where a large file waits on a machine until its upload is whole. No two builds give the same bytes."""

from collections.abc import Callable

from gpuyard import shell
from gpuyard.findings import GpuyardError
from gpuyard.plan.short_hash import short_hash
from gpuyard.remote.transport import Transport
from gpuyard.storage.upload import Parcel, UploadRefusedError, upload

_MOST_DAYS = 7
# Its name can be guessed, so it must be proved ours.
_OPEN = f"""box=${{TMPDIR:-/var/tmp}}/gpuyard-outbox-$(id -u)
[ -d "$box" ] || mkdir -m 700 "$box" || [ -d "$box" ] || exit
[ -O "$box" ] && [ ! -L "$box" ] || {{ echo "$box is someone else's" >&2; exit 1; }}
find "$box" -type f -mtime +{_MOST_DAYS - 1} -exec rm -f {{}} +
echo "$box\""""


def in_outbox(machine: Transport, name: str) -> str:
    if (opened := machine.run_short(_OPEN)).status:
        cause = f"No folder can be made on {machine.address}: {opened.tail()}"
        raise GpuyardError(cause, "Check its free space, or set TMPDIR there.")
    return f"{opened.text.strip()}/{name}"


def deliver(
    builder: Transport, make: Callable[[str], None], host: Transport, target: str, progress: Callable[[str], None]
) -> None:
    """`make` writes the path that it is given, whole or not at all. That stays only if the upload is cut."""
    path = in_outbox(builder, short_hash(f"{host.address}:{target}"))
    if not (parcel := Parcel.at(builder, path)):
        make(path)
        parcel = Parcel.at(builder, path)
    assert parcel
    try:
        upload(parcel, host, target, progress)
    except UploadRefusedError:
        builder.run_short(f"rm -f {shell.quote(path)}")
        raise
    builder.run_short(f"rm -f {shell.quote(path)}")

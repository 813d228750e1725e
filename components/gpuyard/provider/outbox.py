"""Where a SIF waits on the machine that built it, until its upload is whole. No two builds give the same bytes."""

from collections.abc import Iterator
from contextlib import contextmanager

from gpuyard import shell
from gpuyard.findings import GpuyardError
from gpuyard.plan.short_hash import short_hash
from gpuyard.provider.upload import UploadRefusedError
from gpuyard.remote.transport import Transport

_MOST_DAYS = 7
# Its name can be guessed, so it must be proved ours.
_OPEN = f"""box=${{TMPDIR:-/var/tmp}}/gpuyard-outbox-$(id -u)
[ -d "$box" ] || mkdir -m 700 "$box" || [ -d "$box" ] || exit
[ -O "$box" ] && [ ! -L "$box" ] || {{ echo "$box is someone else's" >&2; exit 1; }}
find "$box" -type f -mtime +{_MOST_DAYS - 1} -exec rm -f {{}} +
echo "$box\""""


@contextmanager
def outbox(builder: Transport, destination: str) -> Iterator[str]:
    """The file's path. It stays only if the upload was cut or interrupted."""
    if (opened := builder.run_short(_OPEN)).status:
        cause = f"No folder can be made on {builder.address}: {opened.tail()}"
        raise GpuyardError(cause, "Check its free space, or set TMPDIR there.")
    path = f"{opened.text.strip()}/{short_hash(destination)}.sif"
    try:
        yield path
    except UploadRefusedError:
        builder.run_short(f"rm -f {shell.quote(path)}")
        raise
    builder.run_short(f"rm -f {shell.quote(path)}")

"""Streaming a large file from one machine to another, and trusting it only once its checksum agrees."""

from collections.abc import Iterator

from gpuyard import shell
from gpuyard.findings import GpuyardError
from gpuyard.provider.storage import shell_library
from gpuyard.provider.workshop import Workshop
from gpuyard.remote import archive
from gpuyard.remote.transport import Transport


def upload(source: Workshop, name: str, transport: Transport, target: str) -> None:
    """The file has its name only when it is whole."""
    functions = shell_library("files")
    size, checksum = source.run(f'{functions}\necho "$(wc -c <{name}) $(checksum {name})"')[-1].split()

    def chunks() -> Iterator[bytes]:
        sent = 0
        for chunk in archive.output_of(source.transport, f"cat {shell.quote(f'{source.path}/{name}')}", name):
            sent += len(chunk)
            source.progress(f"uploading: {sent >> 20} of {int(size) >> 20} MiB")
            yield chunk

    script = f"""{functions}
target={shell.quote(target)}
trap 'rm -f "$target.part"' EXIT
trap exit HUP PIPE TERM
cat >"$target.part" || exit
[ "$(checksum "$target.part")" = {checksum} ] || {{ echo "it arrived with another checksum" >&2; exit 1; }}
mv "$target.part" "$target"
"""
    if (result := transport.run(script, feed=chunks())).status:
        cause = f"{target} can't be uploaded to {transport.address}: {result.tail(2)}"
        raise GpuyardError(cause, "Check your quota and your rights there. `gpuyard clean --cache` may free some room.")

"""Writing a file that the user has named."""

from pathlib import Path

from gpuyard.findings import GpuyardError


def write_file(path: Path, text: str) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
    except OSError as error:
        raise GpuyardError(f"{path} can't be written: {error.strerror}.", "Choose another path.") from None

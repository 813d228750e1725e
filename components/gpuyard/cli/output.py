"""Writing a file that the user has named."""

from pathlib import Path

from gpuyard.findings import GpuyardError


def write_file(path: Path, text: str, mode: str = "w", fix: str = "Choose another path.") -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open(mode, encoding="utf-8") as file:
            file.write(text)
    except OSError as error:
        raise GpuyardError(f"{path} can't be written: {error.strerror}.", fix) from None

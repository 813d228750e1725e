"""Reading a run's log from files on a cluster, as they grow."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from gpuyard import shell
from gpuyard.execution import layout
from gpuyard.execution.run import Run
from gpuyard.interfaces.control import LogReader, Write
from gpuyard.remote.transport import Transport


@dataclass(frozen=True)
class LogFiles:
    transport: Transport
    folder: str
    patterns: str
    """These shell patterns are relative to the folder of logs."""
    host: str = ""

    def shell(self, script: str) -> str:
        return f"cd {shell.quote(f'{self.folder}/{layout.LOGS}')} || exit\n{script}"

    def sizes(self) -> dict[str, int]:
        listing = f'for file in {self.patterns}; do [ ! -f "$file" ] || echo "$(wc -c <"$file") $file"; done'
        lines = self.transport.run(self.shell(listing)).text.splitlines()
        return {name: int(size) for size, name in map(str.split, lines)}


class FileLogReader(LogReader):
    """If a run has several files, a heading comes before each one's lines."""

    def __init__(self, places: Callable[[Run], Sequence[LogFiles]], write: Write, tail: int | None) -> None:
        self._places, self._write, self._tail = places, write, tail
        self._offsets: dict[str, int] = {}
        self._last_title = ""

    @property
    def found_any(self) -> bool:
        return bool(self._offsets)

    def read(self, run: Run) -> bool:
        files = [(place, name, size) for place in self._places(run) for name, size in place.sizes().items()]
        grew = False
        for place, name, size in files:
            title = f"{place.host}: {name}" if place.host else name
            if size == (offset := self._offsets.setdefault(title, 0)):
                continue
            if len(files) > 1 and title != self._last_title:
                self._write(f"==> {title} <==\n".encode())
            start = offset if size > offset else 0
            last_lines = f" | tail -n {self._tail}" if self._tail is not None else ""
            piece = f"tail -c +{start + 1} {shell.quote(name)} | head -c {size - start}{last_lines}"
            place.transport.run(place.shell(piece), on_output=self._write)
            self._offsets[title], self._last_title, grew = size, title, True
        self._tail = None
        return grew

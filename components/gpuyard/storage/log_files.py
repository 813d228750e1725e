"""Reading a run's log from files on a cluster, as they grow."""

import re
import secrets
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from gpuyard import shell
from gpuyard.execution import layout
from gpuyard.execution.run import Run
from gpuyard.interfaces.control import LogReader, Write
from gpuyard.remote.transport import Transport

_POINT = re.compile(r"-[0-9]+_([0-9]+)\.out$|\[([0-9]+)\]")
_MOST_BYTES_AT_ONCE = 1 << 20
_MOST_BYTES_IN_A_LISTING = 64 << 10


@dataclass(frozen=True)
class LogFiles:
    transport: Transport
    folder: str
    patterns: str
    """These shell patterns are relative to the folder of logs."""
    host: str = ""

    def shell(self, script: str) -> str:
        return f"cd {shell.quote(f'{self.folder}/{layout.LOGS}')} || exit\n{script}"

    def title(self, name: str) -> str:
        return f"{self.host}: {name}" if self.host else name

    def listing(self, offsets: Mapping[str, int]) -> list[tuple[str, int, bytes]]:
        """Returns each file's name and size. If a little follows its offset, that comes in the same round trip."""
        mark = f"\x1e{secrets.token_hex(8)}"
        known = "".join(f"{shell.quote(title)}) at={offset} ;; " for title, offset in offsets.items())
        script = f"""for file in {self.patterns}; do
    [ -f "$file" ] || continue
    size=$(($(wc -c <"$file"))) at=0
    case {shell.quote(self.title(""))}$file in {known}esac
    printf '%s\\n' "{mark}$size $file"
    [ "$size" -le "$at" ] || [ $((size - at)) -gt {_MOST_BYTES_IN_A_LISTING} ] ||
        tail -c "+$((at + 1))" "$file" | head -c $((size - at))
done"""
        found = []
        for part in self.transport.run_short(self.shell(script)).output.split(mark.encode())[1:]:
            head, _, news = part.partition(b"\n")
            size, name = head.decode(errors="replace").split(" ", 1)
            found.append((name, int(size), news))
        return sorted(found, key=lambda row: _numbers(row[0]))


def _numbers(name: str) -> list[int]:
    return list(map(int, re.findall(r"[0-9]+", name)))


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
        files = [(place, *each) for place in self._places(run) for each in place.listing(self._offsets)]
        grew = False
        for place, name, size, news in files:
            title = place.title(name)
            if size == (offset := self._offsets.setdefault(title, 0)):
                continue
            point = _POINT.search(name)
            values = self.titles.get(int(point[1] or point[2])) if point else None
            if (len(files) > 1 or values) and title != self._last_title:
                self._write(f"==> {f'{values} ({title})' if values else title} <==\n".encode())
            start = offset if size > offset else 0
            last_lines = f" | tail -n {self._tail}" if self._tail is not None else ""
            piece = f"tail -c +{start + 1} {shell.quote(name)} | head -c {size - start}{last_lines}"
            if news and self._tail is None:
                self._write(news)
            elif size - start < _MOST_BYTES_AT_ONCE:
                self._write(place.transport.run_short(place.shell(piece)).output)
            else:
                place.transport.run(place.shell(piece), on_output=self._write)
            self._offsets[title], self._last_title, grew = size, title, True
        self._tail = None
        return grew

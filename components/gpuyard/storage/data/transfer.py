"""Bringing the files that a store lacks by the shortest way. None of them touches this machine's disk."""

import ipaddress
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from gpuyard.remote.threads import side_by_side
from gpuyard.storage.data.agent.downloads import CHUNK, DataError, Download, OfflineError
from gpuyard.storage.data.contents import Contents
from gpuyard.storage.data.store import Store, in_words

# One SSH channel has only 2 MB on its way at a time, which doesn't fill a long line.
_MOST_STREAMS = 3
_LEAST_BYTES_IN_A_STREAM = 8 << 20
_MOST_TRIES = 6
Needed = Sequence[tuple[int, int, str]]


@dataclass
class Transfer:
    store: Store
    contents: Contents
    progress: Callable[[str], None]
    _done: int = 0
    _of: str = ""

    def _prepare(self, is_dry: bool) -> tuple[Needed, int]:
        found = self.store.ask("prepare", name=self.contents.name, plan=self.contents.plan(), is_dry=is_dry)
        return found["needed"], found["free"]

    def _bytes_in(self, needed: Needed) -> int:
        return sum(max((self.contents.files[index][1] or 0) - start, 0) for index, start, _ in needed)

    def estimate(self) -> tuple[int, int | None, int]:
        """Returns the files and the bytes that would travel, and the room that there is. It changes nothing."""
        needed, free = self._prepare(is_dry=True)
        if not needed or self.contents.files[0][1] is not None:
            return len(needed), self._bytes_in(needed), free
        with suppress(OfflineError):
            if self._is_for_the_cluster:
                return len(needed), self.store.ask("size", url=self.contents.urls[0], token=self.contents.token), free
        return len(needed), size_from_here(self.contents), free

    @property
    def _is_for_the_cluster(self) -> bool:
        """A loopback address means this machine, and would be another server there."""
        host = urlsplit(self.contents.urls[0]).hostname or ""
        with suppress(ValueError):
            return not ipaddress.ip_address(host).is_loopback
        return host.rpartition(".")[2] != "localhost"

    def complete(self, link: str) -> Any:
        """What a cut leaves is kept for the next try. What is refused is removed, and so frees its room."""
        try:
            self._bring_all()
            self.progress("checking")
            return self.store.ask("finish", name=self.contents.name, link=link)
        except DataError:
            with suppress(DataError):
                self.store.ask("abandon", name=self.contents.name)
            raise

    def _bring_all(self) -> None:
        is_direct, last = bool(self.contents.urls) and self._is_for_the_cluster, None
        for tries_left in reversed(range(_MOST_TRIES)):
            needed, free = self._prepare(is_dry=False)
            if (size := self._bytes_in(needed)) > free:
                cause = f"it needs {in_words(size)}, and {self.store.folder} has {in_words(free)} free"
                raise DataError(cause, "Free some room, or give the cluster another `data_dir`.")
            # A way that has brought nothing is given up.
            was_direct, is_direct = is_direct, is_direct and needed != last
            self._done, self._of = 0, f" of {in_words(size)}" * bool(size)
            try:
                self._bring(needed, is_direct)
                return
            except OfflineError:
                if not tries_left or (needed == last and not was_direct):
                    raise
            last = needed

    def _bring(self, needed: Needed, is_direct: bool) -> None:
        name, urls, token = self.contents.name, self.contents.urls, self.contents.token
        if not needed:
            return
        if is_direct:
            self.store.ask(
                "download", (), self._count, name=name, needed=[(*n, urls[n[0]]) for n in needed], token=token
            )
        elif urls:
            for index, start, tag in needed:
                self._relay(index, Download(urls[index], token, start, tag))
        else:
            streams = min(_MOST_STREAMS, len(needed), self._bytes_in(needed) // _LEAST_BYTES_IN_A_STREAM + 1)
            side_by_side(
                (needed[len(needed) * n // streams : len(needed) * (n + 1) // streams] for n in range(streams)),
                lambda some: self.store.ask("receive", self._read(some), self._count, name=name, needed=some),
            )

    def _count(self, size: int) -> None:
        self._done += size
        self.progress(f"{in_words(self._done)}{self._of}")

    def _relay(self, index: int, download: Download) -> None:
        def framed() -> Iterator[bytes]:
            for chunk in download.chunks():
                yield len(chunk).to_bytes(4) + chunk
            yield bytes(4)

        where = {"index": index, "start": download.start, "tag": download.tag}
        self.store.ask("relay", framed(), self._count, name=self.contents.name, **where)

    def _read(self, needed: Needed) -> Iterator[bytes]:
        held = bytearray()
        for index, start, _ in needed:
            name, size, _ = self.contents.files[index]
            left = (size or 0) - start
            with open(f"{self.contents.folder}/{name}", "rb", buffering=0) as file:
                if start:
                    file.seek(start)
                while left > 0:
                    if not (chunk := file.read(min(left, CHUNK))):
                        raise DataError(f"{name} changed while it was being sent", "Run it again.")
                    held += chunk
                    left -= len(chunk)
                    if len(held) >= CHUNK:
                        yield bytes(held)
                        held.clear()
        yield bytes(held)


def size_from_here(contents: Contents) -> int | None:
    if not contents.files or contents.files[0][1] is not None:
        return sum(size or 0 for _, size, _ in contents.files)
    with suppress(OfflineError), closing(Download(contents.urls[0], contents.token)) as download:
        return download.size
    return None

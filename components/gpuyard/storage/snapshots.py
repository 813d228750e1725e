"""Putting a snapshot of code on a cluster. Only the files that no earlier snapshot has travel."""

import os
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Future
from dataclasses import dataclass, field
from pathlib import Path

from gpuyard import shell
from gpuyard.execution import layout
from gpuyard.findings import GpuyardError
from gpuyard.plan.code import Tree
from gpuyard.remote.process import Result
from gpuyard.remote.threads import in_background
from gpuyard.storage.files import Storage
from gpuyard.storage.inventory import in_folder
from gpuyard.storage.unpacking import run_on_archive

_MOST_FILES_TO_COPY = 2000
_MOST_BYTES_TO_COPY = 128 << 20


def with_lists(tree: Tree, changed: Iterable[str], lists: Mapping[str, Iterable[str]]) -> dict[str, Path | str]:
    """Returns the files of an archive: those that have changed, and lists that the cluster's shell reads."""
    links = (f"./{name}" for name in tree.files if name not in tree.manifest)
    own = {"links": links, "programs": (f"./{name}" for name in tree.programs), **lists}
    texts = {f".gpuyard-{name}": "".join(f"{line}\n" for line in lines) for name, lines in own.items()}
    return {**texts, **{name: tree.folder / name for name in changed}}


@dataclass(frozen=True)
class Snapshots:
    storage: Storage
    folder: str
    jobs_are_root: bool
    """In a rootless Podman container, a job can write to a read-only file of its user's."""
    _asked_ahead: dict[str, Future[str]] = field(default_factory=dict)

    def expect(self, code_path: str) -> None:
        """Asks in the background what `keep` will want to know first."""
        path = layout.kept(code_path)
        self._asked_ahead[path] = in_background(lambda: self._nearest(path))

    def _nearest(self, path: str) -> str:
        return self.storage.call(f"cd {shell.quote(self.folder)} && {shell.join(['nearest_snapshot', path])}").text

    def send(self, tree: Tree, path: str, archive: str, progress: Callable[[str], None]) -> tuple[int, Result]:
        """Returns how many files travelled, and the cluster's answer, which lists its backups."""
        asked = self._asked_ahead.pop(path, None)
        base, _, listing = (asked.result() if asked else self._nearest(path)).partition("\n")
        if base == path and not listing:
            return 0, Result(0, b"", "")
        listed, altered, programs = (set(part.splitlines()) for part in (*listing.split("\0"), "", "")[:3])
        usable, seal = listed - altered, self._seal(tree, path)
        # Files that are shared have one mode.
        other_mode = {name[2:] for name in programs} ^ set(tree.programs) if seal else set()
        reused = {name for name, line in tree.manifest.items() if line in usable} - other_mode
        changed = sorted(tree.files.keys() - reused)
        progress(f"sending {len(changed)} of {len(tree.files)} files")
        added = [tree.manifest[name] for name in changed if name in tree.manifest]
        lists = {"manifest": added, "dropped": listed - {tree.manifest[name] for name in reused}}
        lists |= {"large": []} if _is_large(tree) else {}
        script = in_folder(self.folder, shell.join(["assemble_snapshot", path, base if reused else "", seal]))
        files = with_lists(tree, changed, {name: sorted(lines) for name, lines in lists.items()})
        return len(added), run_on_archive(self.storage.transport, script, files, lambda: archive, progress)

    def _seal(self, tree: Tree, path: str) -> str:
        """A small snapshot is copied, so that a job may write to its files. No job runs in a small one that is kept."""
        if not _is_large(tree):
            return "always" * path.startswith(layout.KEPT_CODE)
        return "" if self.jobs_are_root else "unless-root"

    def keep(self, tree: Tree, code_path: str) -> None:
        """Puts the code beside the records, where neither `up` nor `destroy` removes it."""
        path = layout.kept(code_path)
        _, result = self.send(tree, path, f"{self.folder}/{path}.tar", lambda _: None)
        if result.status:
            cause = f"The code can't be put in {self.folder} on {self.storage.transport.address}: {result.tail(2)}"
            raise GpuyardError(cause, "Check your quota. `gpuyard clean --kept-code` may free some room.")


def _is_large(tree: Tree) -> bool:
    sizes = (os.lstat(f"{tree.folder}/{name}").st_size for name in tree.files)
    return len(tree.files) > _MOST_FILES_TO_COPY or sum(sizes) > _MOST_BYTES_TO_COPY

"""The files of runs' records in a folder: what each was made of, what it used, and what it measured."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from gpuyard import shell
from gpuyard.execution import layout
from gpuyard.execution.declaration import Declaration
from gpuyard.execution.run import Run
from gpuyard.remote.transport import Transport

Declarations = dict[tuple[str, str], Declaration]
"""These go by the job's name and the run's id."""
MOST_FILE_BYTES = 1 << 20
_MARK = b"\x1egpuyard-file "


@dataclass
class Details:
    digest: str | None = None
    packages: dict[str, str] | None = None
    samples: dict[tuple[int, int], str] = field(default_factory=dict)
    """This has what each node has measured, by its point and its rank."""


@dataclass(frozen=True)
class RecordFolder:
    transport: Transport
    folder: str
    host: str = ""
    """Where hosts share no folder, this names the one that has it."""

    def _ask(self, script: str) -> bytes:
        return self.transport.run_short(f"cd {shell.quote(self.folder)} || exit\n{script}").output

    def declarations(self, stack: str, name: str | None = None, run_id: str | None = None) -> Declarations:
        below = shell.quote(f"{layout.RECORDS}/{name}") if name else f"{layout.RECORDS}/*/"
        files = f"-path {shell.quote('*/' + re.sub(r'[][]', '?', run_id or '*') + '.json')}"
        printed = self._ask(f"find {below} -type f {files} -exec grep -a '' /dev/null {{}} +").decode(errors="replace")
        lines = re.findall(rf"(?m)^{layout.RECORDS}/([^/\n]+)/+([^/\n]+?)\.json:(.*)$", printed)
        found = {(job, run): Declaration.read(text) for job, run, text in lines}
        return {key: each for key, each in found.items() if each and each.stack == stack}

    def add_details(self, run: Run, details: Details) -> None:
        stem = shell.quote(layout.record(run.name, run.id))
        printed = self._ask(
            f"""for file in {stem}.digest {stem}.packages {stem}.usage.*; do
    [ ! -f "$file" ] || {{ printf '\\036%s\\n' "$file"; cat "$file"; }}
done"""
        )
        for path, _, text in (part.partition("\n") for part in printed.decode(errors="replace").split("\x1e")[1:]):
            if usage := re.search(r"\.usage\.(\d+)\.(\d+)$", path):
                details.samples[int(usage[1]), int(usage[2])] = text
            elif path.endswith(".digest"):
                details.digest = details.digest or text.strip() or None
            else:
                details.packages = details.packages or _packages(text)

    def files(self, paths: Collection[str]) -> dict[str, tuple[int, bytes]]:
        """Returns the time and the start of each of these files that exists. It asks once, however many they are."""
        each = f"""for file; do
    [ -f "$file" ] || continue
    printf '\\036gpuyard-file %s\\0' "$(stat -Lc %Y "$file") $file" && head -c {MOST_FILE_BYTES} "$file"
done"""
        printed = self._ask(f"set -- {shell.join(paths)}\n{each}") if paths else b""
        found = {}
        for head, _, content in (part.partition(b"\0") for part in printed.split(_MARK)[1:]):
            time, _, path = head.decode(errors="replace").partition(" ")
            found[path] = (int(time), content)
        return found


def _packages(listing: str) -> dict[str, str]:
    """The listing has the names of pip's and conda's own records."""
    of_pip = re.findall(r"(?m)^(.+?)-([^-\n]+)\.dist-info$", listing)
    return dict(sorted([*re.findall(r"(?m)^(.+)-([^-\n]+)-[^-\n]+\.json$", listing), *of_pip]))


def write_script(stem: str, texts: Mapping[str, str]) -> str:
    """Shell that writes files of a record, in the stack's folder. `stem` is a quoted word."""
    writes = (f"printf %s {shell.quote(text)} | cat >{stem}.{ending}" for ending, text in texts.items())
    return " && ".join([f'mkdir -p "$(dirname {stem})"', *writes])

"""Reading the notes of one stack's runs from a folder that other stacks may share."""

import glob
import re
from collections.abc import Collection, Container
from dataclasses import dataclass

from gpuyard import shell
from gpuyard.execution import layout
from gpuyard.execution.notes import Notes, read_notes
from gpuyard.execution.tags import owner_mark
from gpuyard.findings import GpuyardError
from gpuyard.plan.short_hash import short_hash
from gpuyard.storage.claim import CLAIMS, OTHER_FILE

_MOST_NAMED = 100


@dataclass(frozen=True)
class Found:
    notes: dict[tuple[str, str], Notes]
    """These are the stack's own, by job and id."""
    anothers: set[str]
    """Another stack has a script or runs of these names."""


@dataclass(frozen=True)
class RunNotes:
    stack: str
    fingerprint: str | None = None
    """It is None within `up`, which has checked the stack's claim already."""

    def query(self, folder: str, names: Collection[str], run_id: str = "") -> str:
        below = shell.join(f"./{name}" for name in names) if 0 < len(names) < _MOST_NAMED else "."
        pattern = shell.quote(f"{glob.escape(run_id) or '*'}@*")
        return f"""(cd {shell.quote(folder)} || exit
sed 's/^/claim /' {CLAIMS}/{short_hash(self.stack)}
(cd .gpuyard/owners/jobs && grep -m 1 '' /dev/null *.sh | sed 's/^/script /')
cd {layout.RUNS} && find {below} -type f -name {pattern} -exec grep -a '' /dev/null {{}} +) 2>/dev/null"""

    def read(self, printed: str, names: Container[str], where: str) -> Found:
        claim = re.search(r"(?m)^claim .*:(\w*)$", printed)
        if claim and self.fingerprint not in (None, claim[1]):
            cause = f"{where} is used by another stack named {self.stack}, {OTHER_FILE}. Its runs were left alone."
            raise GpuyardError(cause, "Give the cluster another `dir`. If you changed those keys, run `pulumi up`.")
        others = {name for name, stack in re.findall(r"(?m)^script (\S+)\.sh:(.*)$", printed) if stack != self.stack}
        mark, own, anothers = owner_mark(self.stack), {}, set(others)
        for key, (owner, notes) in read_notes(printed, names).items():
            # The first release signed no note, so its runs go with the job's script.
            if owner == mark or not (owner or key[0] in others):
                own[key] = notes
            else:
                anothers.add(key[0])
        return Found(own, anothers)

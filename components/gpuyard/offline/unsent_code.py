"""Names what a workload seems to need of its `code` folder, and would not get."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from gpuyard.findings import Finding, GpuyardError
from gpuyard.plan.build_inputs import local_path
from gpuyard.plan.code import names_in
from gpuyard.plan.model import AnyWorkload, Plan
from gpuyard.spec import ceilings

_PATH = r"[\w.][\w./+-]*"
_WRITTEN = re.compile(rf"(>|\btee( -a)?|\bmkdir( -p)?|\becho\b[^\n;|&$]*|\s-o|-(out|save|log)[\w-]*)[ =]*['\"]?{_PATH}")
_IN_PYTHON = re.compile(rf"""(?m)['"]({_PATH}\.\w+)['"](?!, *['"][wax])|^(?:from|import) +([\w.]+)""")
_WRITES_IN_PYTHON = re.compile(r"(?m)^.*(save|dump|write|to_csv|FileHandler).*$")
_MOST_NAMED = 5


@dataclass(frozen=True)
class _Sent:
    folder: Path
    paths: frozenset[str]
    """These are its files, and the folders that hold them."""
    dead_links: list[str]

    def lacks(self, word: str) -> bool:
        name = os.path.normpath(word)
        if name in self.paths or name.startswith("..") or not os.path.exists(path := f"{self.folder}/{name}"):
            return False
        is_behind_a_link = os.path.realpath(path) != os.path.join(os.path.realpath(self.folder), name)
        return not is_behind_a_link and name != "results"


def check(plan: Plan, workload: AnyWorkload) -> Iterator[Finding]:
    if not workload.spec.code or not os.path.isdir(folder := local_path(workload.root, workload.spec.code)):
        return
    # A folder that can't be read is reported when it is to be sent.
    with suppress(OSError, GpuyardError):
        sent, origin = plan.once(("sent", folder), lambda: _read(folder, workload.root)), workload.origin.at("code")
        for name in sent.dead_links[:_MOST_NAMED]:
            cause = f"{workload.subject}: {name} is a link to {os.readlink(folder / name)}, which is not sent."
            yield origin.warning("unsent-code", cause, "Make `code` a folder that holds both, or copy it in.")
        for name in sorted(set(filter(sent.lacks, _mentioned(workload, sent))))[:_MOST_NAMED]:
            cause = f"{workload.subject} seems to need {name}, which is not sent: Git ignores it, or it is gpuyard's."
            yield origin.warning("unsent-code", cause, "Take it out of .gitignore, or put it on the cluster yourself.")


def _read(folder: Path, root: Path) -> _Sent:
    names = names_in(folder, root)
    folders = {
        str(above) for inner in {name.rpartition("/")[0] for name in names} for above in Path(inner, "x").parents
    }
    paths = frozenset({*names, *folders})
    links = {name: os.readlink(path) for name in names if os.path.islink(path := f"{folder}/{name}")}
    top = os.path.realpath(folder)
    # A full path that this machine lacks is meant for the cluster.
    dead = [
        name
        for name, target in links.items()
        if (
            os.path.exists(target)
            if target.startswith("/")
            else os.path.relpath(os.path.realpath(folder / name), top) not in paths
        )
    ]
    return _Sent(folder, paths, dead)


def _mentioned(workload: AnyWorkload, sent: _Sent) -> Iterator[str]:
    spec = workload.spec
    texts = [
        spec.run,
        getattr(spec, "setup", None),
        workload.script.text if workload.script else None,
        " ".join(spec.args or ()),
    ]
    commands = _WRITTEN.sub(" ", re.sub(r"(?m)(^|\s)#.*", "", "\n".join(filter(None, texts))))
    words = set(re.findall(rf"(?<![\w./$}}-]){_PATH}", re.sub(r"\$\{?CODE_DIR\}?/", " ", commands)))
    yield from words
    yield from (value for value in workload.env.values() if re.fullmatch(rf"{_PATH}\.\w+", value))
    for program in (word for word in words if word.endswith(".py") and os.path.isfile(sent.folder / word)):
        with (sent.folder / program).open(errors="replace") as file:
            text = _WRITES_IN_PYTHON.sub("", file.read(ceilings.SCRIPT_BYTES))
        for path, module in _IN_PYTHON.findall(text):
            stem = os.path.join(os.path.dirname(program), module.replace(".", "/"))
            yield from [path] if path else (f"{stem}.py", f"{stem}/__init__.py")

"""The Python files that a program is sure to import, and what they ask for from outside the code."""

import ast
import os
import re
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

_MOST_FILES = 300
_MOST_BYTES = 1 << 20
_CHANGES_IMPORTS = re.compile(
    r"sys\.(path|modules|meta_path)\b|from sys import .*\b(path|modules)\b|addsitedir|__path__"
    r"|(py)?rootutils|pip['\", ]+install|os\.exec|import_hook|_requirements\("
)
# The job's Python may be newer or older than this one.
_OF_SOME_PYTHON = {*sys.stdlib_module_names, "annotationlib", "compression", "distutils", "imp", "parser", "__main__"}


@dataclass(frozen=True)
class Import:
    module: str
    file: str
    line: int


@dataclass
class Reach:
    files: list[str] = field(default_factory=list)
    """These are imported whatever happens."""
    imports: dict[str, Import] = field(default_factory=dict)
    """This has their imports from outside the code, by top-level name, up to any change of where Python looks."""
    texts: list[str] = field(default_factory=list)
    """This also has the files that are imported only at times."""

    def says(self, pattern: str) -> bool:
        return any(re.search(pattern, text) for text in self.texts)


@dataclass(frozen=True)
class _Module:
    text: str
    imports: list[tuple[str, int, int, Sequence[str], bool]]
    """Each has its module, its level, its line, the names that it takes, and whether it always runs."""


class Sources:
    """A folder of code, of which each file is parsed once."""

    def __init__(self, folder: Path, names: frozenset[str]) -> None:
        self.folder, self.names = folder, names
        self._modules: dict[str, _Module] = {}
        self._reaches: dict[object, Reach] = {}

    @cached_property
    def parts(self) -> set[str]:
        """An import of any of these names may be meant for the code, however that is found."""
        folders = {name.rpartition("/")[0] for name in self.names}
        files = {
            name.rpartition("/")[2].partition(".")[0] for name in self.names if name.endswith((".py", ".so", ".pyx"))
        }
        return files | {part for folder in folders for part in folder.split("/")}

    def files_of(self, module: str, roots: Sequence[str]) -> list[str]:
        """Returns the module's own file after those of its packages."""
        parts = module.split(".")
        for root in roots:
            stems = [os.path.normpath("/".join([root, *parts[: depth + 1]])) for depth in range(len(parts))]
            packages = [f"{stem}/__init__.py" for stem in stems]
            own = [] if packages[-1] in self.names else [f"{stems[-1]}.py"]
            if found := [name for name in (*packages, *own) if name in self.names]:
                return found
        return []

    def reach(self, entries: tuple[str, ...], roots: tuple[str, ...]) -> Reach:
        if (entries, roots) not in self._reaches:
            self._reaches[entries, roots] = self._walk(entries, roots)
        return self._reaches[entries, roots]

    def _walk(self, entries: Sequence[str], roots: Sequence[str]) -> Reach:
        reach, seen, always, at_times = Reach(), set[str](), list(entries), list[str]()
        while (always or at_times) and len(seen) < _MOST_FILES:
            is_sure = bool(always)
            if (name := (always or at_times).pop(0)) in seen:
                continue
            seen.add(name)
            reach.texts.append((module := self._module(name)).text)
            reach.files += [name] * is_sure
            for imported, level, line, taken, always_runs in module.imports:
                within = [os.path.normpath(os.path.join(name, *[".."] * level))] if level else roots
                for each in filter(None, (imported, *(f"{imported}.{last}".lstrip(".") for last in taken))):
                    (always if is_sure and always_runs else at_times).extend(self.files_of(each, within))
                top = imported.partition(".")[0]
                if is_sure and always_runs and not level and top not in _OF_SOME_PYTHON and top not in self.parts:
                    reach.imports.setdefault(top, Import(top, name, line))
        if any(_CHANGES_IMPORTS.search(self._module(name).text) for name in reach.files):
            reach.imports, reach.files = self._before_any_change(entries[0], reach.imports), list(entries)
        return reach

    def _before_any_change(self, entry: str, imports: dict[str, Import]) -> dict[str, Import]:
        module = self._module(entry)
        change = _CHANGES_IMPORTS.search(module.text)
        own = [line for name, level, line, *_ in module.imports if level or name.partition(".")[0] in self.parts]
        last = min([*own, module.text.count("\n", 0, change.start() if change else None) + 1])
        return {name: each for name, each in imports.items() if each.file == entry and each.line < last}

    def _module(self, name: str) -> _Module:
        if name not in self._modules:
            self._modules[name] = _Module("", [])
            # It may be in a syntax that is newer than this Python's.
            with suppress(OSError, SyntaxError, ValueError, RecursionError), warnings.catch_warnings(action="ignore"):
                with (self.folder / name).open("rb") as file:
                    content = file.read(_MOST_BYTES)
                self._modules[name] = _Module(content.decode(errors="replace"), [])
                self._modules[name].imports.extend(_imports(ast.parse(content).body, True))
        return self._modules[name]


def _imports(body: Sequence[ast.AST], always_runs: bool) -> Iterator[tuple[str, int, int, Sequence[str], bool]]:
    for node in body:
        if isinstance(node, ast.Import):
            yield from ((alias.name, 0, node.lineno, (), always_runs) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield node.module or "", node.level, node.lineno, [alias.name for alias in node.names], always_runs
        else:
            for block in ("body", "orelse", "handlers", "finalbody"):
                yield from _imports(getattr(node, block, ()), False)

"""The local files that an image is built from, and the hash that says whether it must be built again."""

import glob
import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from gpuyard.findings import GpuyardError
from gpuyard.plan.ignore import IgnoreRules
from gpuyard.plan.short_hash import short_hash
from gpuyard.plan.sums import checksum_of, described, file_hash
from gpuyard.spec.images import ImageSpec, Reference
from gpuyard.spec.text_file import from_folder, is_file, read_text, shown

# A project's own folders hold state, keys and caches, and change with every `up`.
PRIVATE_FOLDERS = (".state", ".runtime", ".lab", ".demo", ".venv", ".gpuyard", "__pycache__", "policies/__pycache__")
FIX_THE_PATH = "Correct the path. It starts from the project's folder, where Pulumi.yaml is."
_INCLUDED_REQUIREMENTS = re.compile(r"^[ \t]*(?:-[rc][ \t]*|--(?:requirement|constraint)[ \t=]+)(\S+)", re.M)


class MissingInputError(GpuyardError):
    def __init__(self, key: str, path: Path) -> None:
        super().__init__(f"there is no {shown(path)}.", FIX_THE_PATH)
        self.key = key


def unreadable(error: OSError, ignore_file: str) -> GpuyardError:
    cause = f"{shown(Path(error.filename))} can't be read: {error.strerror}."
    return GpuyardError(cause, f"Make it readable, or list it in {ignore_file}.")


def local_path(root: Path, text: str) -> Path:
    return Path(os.path.normpath(from_folder(root, os.path.expandvars(text))))


@dataclass(frozen=True)
class Context:
    folder: Path
    dockerfile: Path
    ignore: IgnoreRules

    def entries(self) -> Iterator[str]:
        """Yields the paths that a COPY can see, in a fixed order."""

        def refuse(error: OSError) -> None:
            raise error

        for parent, folders, files in os.walk(self.folder, onerror=refuse):
            prefix = "" if parent == str(self.folder) else f"{os.path.relpath(parent, self.folder)}/"
            ignored = {name for name in (*folders, *files) if self.ignore.ignores(prefix + name)}
            yield from (prefix + name for name in sorted({*folders, *files} - ignored))
            folders[:] = sorted(f for f in folders if f not in ignored or self.ignore.may_keep_something_in(prefix + f))


def context_of(image: ImageSpec, root: Path) -> Context:
    folder = local_path(root, image.context) if image.context else local_path(root, str(image.dockerfile)).parent
    if image.context and not os.path.isdir(folder):  # noqa: PTH112 - never raises
        raise MissingInputError("context", folder)
    if image.dockerfile:
        candidates = [local_path(root, image.dockerfile), local_path(folder, image.dockerfile)]
    else:
        candidates = [folder / "Containerfile", folder / "Dockerfile"]
    dockerfile = next(filter(is_file, candidates), None)
    if dockerfile is None:
        raise MissingInputError(
            "dockerfile" if image.dockerfile else "context", candidates[0 if image.dockerfile else 1]
        )
    return Context(folder, dockerfile, _ignore_rules(folder, dockerfile, root))


def _ignore_rules(folder: Path, dockerfile: Path, root: Path) -> IgnoreRules:
    names = (".containerignore", ".dockerignore")
    candidates = [*(Path(f"{dockerfile}{name}") for name in names), *(folder / name for name in names)]
    file = next(filter(is_file, candidates), None)
    lines = read_text(file, as_it_is=True).splitlines() if file else []
    if root.is_relative_to(folder):
        lines += [str(root.relative_to(folder) / name) for name in PRIVATE_FOLDERS]
    try:
        return IgnoreRules(lines)
    except re.error as error:
        cause = f"{shown(file or folder)} has a pattern that is not valid: {error.msg}."
        raise GpuyardError(cause, "Correct the part in square brackets.") from None


@dataclass(frozen=True)
class Requirements:
    """Requirements files with those that they include, named from the folder that holds them all."""

    named: tuple[str, ...]
    texts: dict[str, str]


def requirements_of(files: Iterable[str], root: Path) -> Requirements:
    named = [local_path(root, file) for file in files]
    texts: dict[Path, str] = {}
    waiting = list(named)
    while waiting:
        if (path := waiting.pop()) in texts:
            continue
        if not is_file(path):
            raise MissingInputError("requirements", path)
        texts[path] = read_text(path)
        included = _INCLUDED_REQUIREMENTS.findall(texts[path])
        waiting += [local_path(path.parent, name) for name in dict.fromkeys(included) if "://" not in name]
    top = os.path.commonpath([path.parent for path in texts]) if texts else "/"
    by_name = {str(path.relative_to(top)): text for path, text in sorted(texts.items())}
    return Requirements(tuple(str(path.relative_to(top)) for path in named), by_name)


def requirement_paths(files: Iterable[str], root: Path) -> list[Path]:
    """Lists the files that `requirements_of` reads, in the order of its texts."""
    if not (files := list(files)):
        return []
    found = requirements_of(files, root)
    top = local_path(root, files[0]).parents[len(Path(found.named[0]).parts) - 1]
    return [top / name for name in found.texts]


@dataclass(frozen=True)
class Definition:
    """A definition file with the local files that it copies, named from the folder that holds them all."""

    folder: Path
    name: str
    text: str
    files: dict[str, Path]
    base: Reference | None

    @property
    def ready_sif(self) -> Path | None:
        """The local SIF that the definition starts from, if the definition adds nothing to it."""
        statements = [line.strip().lower() for line in self.text.splitlines() if line.strip()[:1] not in ("", "#")]
        others = [path for name, path in self.files.items() if name != self.name]
        is_bare = len(statements) == 2 and any(re.fullmatch(r"bootstrap:\s*localimage", line) for line in statements)
        is_one_sif = len(others) == 1 and others[0].suffix == ".sif" and others[0].is_file()
        return others[0].resolve() if is_bare and is_one_sif else None


def definition_of(image: ImageSpec, root: Path) -> Definition:
    file = local_path(root, str(image.definition))
    if not is_file(file):
        raise MissingInputError("definition", file)
    text = read_text(file, as_it_is=True)
    bases = re.findall(r"(?im)^[ \t]*bootstrap:\s*(\S++)[^%]{0,4096}?^[ \t]*from:\s*(\S+)", text)
    sources = [name for agent, name in bases if agent.lower() in ("localimage", "docker-archive", "oci-archive")]
    # `%files from STAGE` copies within the build, and a full path is the building machine's own.
    for section in re.findall(r"(?ms)^[ \t]*%files[ \t]*\n(.*?)(?=^[ \t]*%|^(?i:bootstrap):|\Z)", text):
        sources += [quoted or bare for quoted, bare in re.findall(r'(?m)^[ \t]*(?:"([^"\n]+)"|([^#\s]\S*))', section)]
    paths = {file}
    for source in (source for source in dict.fromkeys(sources) if not source.startswith("/")):
        matches = [local_path(file.parent, name) for name in glob.glob(source, root_dir=file.parent)]  # noqa: PTH207
        if not matches:
            raise MissingInputError("definition", file.parent / source)
        paths.update(matches, *(match.rglob("*") for match in matches if match.is_dir()))
    paths = {path for path in paths if not any(path.is_relative_to(root / name) for name in PRIVATE_FOLDERS)}
    top = os.path.commonpath([path if path.is_dir() else path.parent for path in paths])
    base = next((Reference.parse(name) for agent, name in bases if agent.lower() == "docker"), None)
    files = {str(path.relative_to(top)): path for path in sorted(paths)}
    return Definition(Path(top), str(file.relative_to(top)), text, files, base)


def inputs_hash(image: ImageSpec, root: Path) -> str:
    # Defaults are left out, so that a key added by a later release rebuilds nothing.
    places = {"dockerfile", "context", "requirements", "definition", "registry", "platform", "build_on", "cuda"}
    keys = image.model_dump(mode="json", exclude_defaults=True, exclude=places | {"environment"})
    try:
        if image.definition:
            definition = definition_of(image, root)
            if sif := definition.ready_sif:
                return short_hash(checksum_of(sif))
            return short_hash(definition.name, described(definition.folder, definition.files))
        if image.base:
            requirements = requirements_of(image.requirements, root)
            return short_hash(keys, requirements.named, requirements.texts)
        context = context_of(image, root)
        return short_hash(keys, file_hash(context.dockerfile), described(context.folder, context.entries()))
    except OSError as error:
        raise unreadable(error, ".containerignore") from None

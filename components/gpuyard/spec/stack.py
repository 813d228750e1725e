"""Reading a stack file into models. A faulty entry is reported and left out, so that all are checked."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Generic, TypeVar

from gpuyard import shell
from gpuyard.findings import Finding, InputError, KeyPath, Origin, suggest
from gpuyard.spec import ceilings, pulumi_config
from gpuyard.spec.cluster import Cluster
from gpuyard.spec.data import DataSpec
from gpuyard.spec.images import REPOSITORY_PART, ImageSpec, Registry
from gpuyard.spec.include import PREFIX, SHARED_SECTIONS, with_includes
from gpuyard.spec.project import PROFILE_KEY, StackFile
from gpuyard.spec.validation import M, validate
from gpuyard.spec.workloads import JobSpec, Notebook, Service
from gpuyard.spec.written_in_python import Call, read_record
from gpuyard.spec.yaml_file import Document, read_yaml

T = TypeVar("T", covariant=True)
_SECTIONS = (*SHARED_SECTIONS, "secrets", "owner", "default_cluster", "include", "renamed_from")
OWNER = r"[a-z]([a-z0-9-]{0,28}[a-z0-9])?"
_PLAIN_NAME = (r"[A-Za-z0-9][\w.-]{0,62}", "Use at most 63 letters, digits, `_`, `.` and `-`.")
_IMAGE_NAME = (REPOSITORY_PART, "Use lower-case letters and digits, with `-`, `_` or `.` between them.")


@dataclass(frozen=True)
class Entry(Generic[T]):
    name: str
    spec: T
    origin: Origin
    findings: tuple[Finding, ...] = ()
    """These are faults that don't keep the entry from being used."""


class Section(dict[str, Entry[T]]):
    """The valid entries of a section. `written` also has the faulty ones, which are reported already."""

    written: Collection[str] = ()
    all_are_valid = True


ClusterReader = Callable[[str, object, Origin, Path], Entry[Cluster]]


@dataclass
class Stack:
    file: StackFile
    owner: str | None = None
    default_cluster: str | None = None
    renamed_from: str | None = None
    clusters: Section[Cluster] = field(default_factory=Section)
    registries: Section[Registry] = field(default_factory=Section)
    images: Section[ImageSpec] = field(default_factory=Section)
    data: Section[DataSpec] = field(default_factory=Section)
    notebooks: Section[Notebook] = field(default_factory=Section)
    services: Section[Service] = field(default_factory=Section)
    jobs: Section[JobSpec] = field(default_factory=Section)
    findings: list[Finding] = field(default_factory=list)
    own_config: Mapping[str, Any] = field(default_factory=dict)
    """This is the stack file's config without the files that it includes."""
    config: Mapping[str, Any] = field(default_factory=dict)
    profiles: list[Entry[Cluster]] = field(default_factory=list)
    """The project names these for all its stacks."""
    included: list[Path] = field(default_factory=list)


def _is_ours(path: KeyPath) -> bool:
    return len(path) > 1 and path[0] == "config" and str(path[1]).startswith(PREFIX)


def read_stack(file: StackFile, read_cluster: ClusterReader, calls: Sequence[Call] | None = None) -> Stack:
    """`calls` are what a running program adds to the file. Outside one, they are those of its last `up`."""
    stack = Stack(file)
    try:
        if calls is None and (calls := read_record(file)):
            cause = "What this program declares is taken as it was at the last `pulumi up`."
            fix = "To check it as it is now, run `pulumi preview`."
            stack.findings.append(Finding("recorded-program", "warning", calls[0].file, None, cause, fix))
        needs_no_file = calls and not file.path.exists()
        document = Document(None, Origin(), []) if needs_no_file else read_yaml(file.path, _is_ours)
    except InputError as error:
        stack.findings += error.findings
        return stack
    stack.findings += document.findings
    reader = _Reader(stack, document.data, document.origin, calls or ())
    stack.owner, stack.config = reader.owner(), reader.config
    stack.renamed_from = str(reader.config.get(f"{PREFIX}renamed_from") or "") or None
    stack.clusters = reader.section("clusters", lambda name, data, origin: read_cluster(name, data, origin, file.root))
    stack.default_cluster = reader.default_cluster(stack.clusters.written)
    stack.registries = reader.section("registries", _reads(Registry, "registry"))
    stack.images = reader.section("images", _reads(ImageSpec, "image"), _IMAGE_NAME)
    stack.data = reader.section("data", _reads(DataSpec, "data"))
    stack.notebooks = reader.section("notebooks", _reads(Notebook, "notebook"))
    stack.services = reader.section("services", _reads(Service, "service"))
    stack.jobs = reader.section("jobs", _reads(JobSpec, "job"))
    reader.section("secrets", _read_secret, (shell.NAME, "Use letters, digits and `_`."))
    return stack


def _reads(model: type[M], noun: str) -> Callable[[str, object, Origin], Entry[M]]:
    return lambda name, data, origin: Entry(name, validate(model, data, origin, f"{noun} `{name}`"), origin)


def command_to_set(secret: str) -> str:
    return f"`pulumi config set --secret --path {PREFIX}secrets.{secret}`"


def _read_secret(name: str, data: object, origin: Origin) -> Entry[None]:
    if not (isinstance(data, dict) and data.keys() == {"secure"}):
        fix = f"Remove the line, and run {command_to_set(name)}."
        raise InputError(origin.error("plain-secret", f"secret `{name}` is not encrypted.", fix))
    return Entry(name, None, origin)


_Written = tuple[str, Any, Origin]


class _Reader:
    def __init__(self, stack: Stack, data: object, origin: Origin, calls: Sequence[Call]) -> None:
        self.findings, self.calls, self.overrides = stack.findings, calls, stack.file.overrides
        self.origin = origin.at("config")
        top = self.mapping(data, origin, "The file")
        self.config = self.mapping(top.get("config"), self.origin, "`config`")
        for key in top:
            if key.startswith(PREFIX) or key in _SECTIONS or (key != "config" and key.lower() == "config"):
                fix = f"Put `{PREFIX}` keys below a line `config:`, indented."
                self.findings.append(origin.at(key).error("unknown-key", f"`{key}` is misplaced.", fix))
        ours = [PREFIX + section for section in _SECTIONS]
        for key in self.config:
            namespace, _, name = key.lower().rpartition(":")
            # An earlier release left a program's own keys of these names alone.
            misspelt = name in _SECTIONS and (
                (not namespace and name not in ("data", "renamed_from")) or namespace.startswith("gpu")
            )
            if key == PROFILE_KEY:
                cause = f"`{key}` is for all the stacks of a project."
                self.findings.append(
                    self.origin.at(key).error("unknown-key", cause, "Move it to `config` in Pulumi.yaml.")
                )
            elif key not in ours and (f"{namespace}:" == PREFIX or misspelt):
                fix = suggest(name, _SECTIONS).replace("`", f"`{PREFIX}", 1)
                self.findings.append(self.origin.at(key).error("unknown-key", f"There is no `{key}`.", fix))
        for holder, place in ((top, origin), (self.config, self.origin)):
            if isinstance(nested := holder.get(word := PREFIX.rstrip(":")), dict) and nested:
                fix = f"Write `{PREFIX}{next(iter(nested))}:` as one key, right below `config:`."
                self.findings.append(place.at(word).warning("unknown-key", f"Nothing below `{word}:` is read.", fix))
        self.findings += pulumi_config.check_size(self.config, self.origin)
        whole = with_includes(self.config, self.origin, stack.file.root)
        stack.own_config, stack.included = self.config, whole.files
        self.findings += whole.findings
        self.config, self.origin = whole.values, Origin({(): self.origin.location} | whole.locations)

    def mapping(self, data: object, origin: Origin, subject: str) -> Mapping[str, Any]:
        # `pulumi config set` rewrites an empty section as "".
        if data not in (None, "") and not isinstance(data, dict):
            fix = "Write `name:` lines, with no dash before them."
            self.findings.append(origin.error("invalid-value", f"{subject} should be a mapping.", fix))
        return data if isinstance(data, dict) else {}

    def owner(self) -> str | None:
        owner = self.config.get(f"{PREFIX}owner")
        if isinstance(owner, str) and re.fullmatch(OWNER, owner):
            return owner
        if owner not in (None, ""):
            cause = f"`{owner}` can't start a host name, as the owner must."
            fix = "Use at most 30 lower-case letters, digits and inner hyphens, starting with a letter."
            self.findings.append(self.origin.at(f"{PREFIX}owner").error("invalid-name", cause, fix))
        return None

    def default_cluster(self, clusters: Collection[str]) -> str | None:
        name = self.config.get(key := f"{PREFIX}default_cluster")
        if name in (None, ""):
            return None
        if str(name) not in clusters:
            fix = suggest(str(name), clusters, f"Declare it under `{PREFIX}clusters`.")
            self.findings.append(self.origin.at(key).error("unknown-cluster", f"There is no cluster `{name}`.", fix))
        return str(name)

    def with_overrides(self, key: str, written: dict[str, _Written]) -> dict[str, _Written]:
        """The job is then on one cluster only. A program may have given it other keys on each."""
        if self.overrides and key == "clusters":
            return {name: (name, keys, Origin()) for name, keys in self.overrides.clusters.items()} | written
        if not self.overrides or key != "jobs":
            return written
        name, cluster = self.overrides.job, self.overrides.values["cluster"]
        slots = [slot for slot, (other, _, _) in written.items() if other == name]
        _, data, origin = written.get(f"{name}@{cluster}") or written[slots[0]]
        others = {slot: each for slot, each in written.items() if slot not in slots}
        return others | {name: (name, *self.overrides.applied(data, origin))}

    def section(
        self,
        key: str,
        read: Callable[[str, object, Origin], Entry[T]],
        naming: tuple[str, str] = _PLAIN_NAME,
    ) -> Section[T]:
        origin = self.origin.at(PREFIX + key)
        entries = self.mapping(self.config.get(PREFIX + key), origin, f"`{PREFIX}{key}`")
        section: Section[T] = Section()
        written = {name: (name, data, origin.at(name)) for name, data in entries.items()}
        for call in (call for call in self.calls if call.section == key):
            if call.name in entries:
                first = origin.at(call.name).location
                cause = f"`{call.name}` is declared already, at {first.file}:{first.line}."
                self.findings.append(call.origin.error("duplicate-name", cause, "Keep one of the two."))
            else:
                # In a program, one name can have other keys on each cluster.
                place = f"@{call.keys['cluster']}" if "cluster" in call.keys else ""
                written[call.name + place] = (call.name, call.keys, call.origin)
        written = self.with_overrides(key, written)
        section.written = dict.fromkeys(name for name, _, _ in written.values()).keys()
        if key == "clusters" and len(written) > ceilings.CLUSTERS:
            cause = f"The stack has {len(written):,} clusters, and {ceilings.CLUSTERS} is the most."
            self.findings.append(origin.error("too-large", cause, "Split the stack."))
            return section
        pattern, fix = naming
        for slot, (name, data, origin) in written.items():
            named_well = re.fullmatch(pattern, name, re.ASCII)
            if not named_well:
                self.findings.append(origin.error("invalid-name", f"`{name}` can't be a name.", fix))
            try:
                entry = read(name, data, origin)
            except InputError as error:
                self.findings += error.findings
            else:
                self.findings += entry.findings
                if named_well:
                    section[slot] = entry
        section.all_are_valid = len(section) == len(written)
        return section

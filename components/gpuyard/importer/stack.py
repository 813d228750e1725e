"""Combines several scripts into one stack, naming the jobs and grouping them into clusters."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gpuyard import sites
from gpuyard.backends.batch.cluster import BatchCluster
from gpuyard.findings import Finding, GpuyardError, InputError, Origin, errors_in
from gpuyard.importer import body, header
from gpuyard.importer.draft import Choices, DiffersError, JobDraft, Note, unused_name
from gpuyard.importer.repairs import passing_text
from gpuyard.importer.secrets import without_secrets
from gpuyard.interfaces.scheduler import schedulers
from gpuyard.plan.job_script import other_scheduler
from gpuyard.shell_syntax import words
from gpuyard.spec import ceilings
from gpuyard.spec.base import STAND_IN
from gpuyard.spec.cluster import model_of
from gpuyard.spec.text_file import is_file, read_text, shown

# Scripts that differ in these can't share a cluster.
_EXCLUSIVE = ("purge_modules", "pbs")


@dataclass(frozen=True)
class Imported:
    text: str
    notes: list[Note]


def import_scripts(paths: Sequence[Path], choices: Choices, root: Path) -> Imported:
    """`root` is the folder that a profile's path starts from."""
    site = _site(choices.site, root) if choices.site else None
    if choices.workdir and not re.match(r"/|~/|~$|\$\{?[A-Za-z_]", choices.workdir):
        raise GpuyardError(f"--workdir {choices.workdir} is not a full path.", "Start it with /, ~/ or a $VARIABLE.")
    secret_names: dict[str, str] = {}
    drafts: dict[str, JobDraft] = {}
    for path, text in zip(paths, _texts(paths), strict=True):
        draft = _draft(path, text, site, choices, secret_names, root)
        drafts[_name(draft, path, drafts)] = draft
    text = passing_text(_clusters(list(drafts.values()), choices), drafts, root)
    notes = (note for draft in drafts.values() for note in sorted(draft.notes, key=lambda note: note.line))
    return Imported(text, list(dict.fromkeys(notes)))


def _site(name: str, root: Path) -> BatchCluster:
    site = sites.read_cluster(name, {"site": name}, Origin(), root).spec
    if not isinstance(site, BatchCluster):
        fix = "Import without --site, and then change the job's `cluster`."
        raise GpuyardError(f"`{name}` is a {site.kind} site, and job scripts are for Slurm or PBS.", fix)
    return site


def _texts(paths: Sequence[Path]) -> list[str]:
    texts, findings = [], list[Finding]()
    for path in paths:
        try:
            texts.append(text := read_text(path, most_bytes=ceilings.SCRIPT_BYTES))
        except InputError as error:
            findings += error.findings
            continue
        if not text.strip():
            findings.append(Finding("file", "error", shown(path), 1, "The file is empty.", "Name a job script."))
    if findings:
        raise InputError(*findings)
    return texts


def _draft(
    path: Path, text: str, site: BatchCluster | None, choices: Choices, secret_names: dict[str, str], root: Path
) -> JobDraft:
    dialects = {kind: dialect for kind, scheduler in schedulers().items() if (dialect := scheduler.dialect())}
    dialect = dialects[kind := header.kind_of(text, site.kind if site else None, dialects)]
    cluster = site if site and site.kind == kind else model_of(kind)(kind=kind).as_a(BatchCluster)
    draft = JobDraft(shown(path), dialect, cluster)
    if site and site.kind != kind:
        draft.note(1, f"This is a {kind} script and `{choices.site}` has {site.kind}, so it gets a cluster of its own.")
    original, text = text, without_secrets(text, draft, secret_names)
    dialect.read(text, draft)
    if errors := errors_in(
        filter(None, [*draft.faults, None if draft.directives else other_scheduler(text, draft.file)])
    ):
        raise InputError(*errors)
    for fault in draft.faults:
        draft.note(fault.line or 1, f"{fault.message} {fault.fix}")
    # A file that holds a secret is not to be sent, and a pipe can't be read again.
    draft.as_script = {"script": _from_the_project(path, root) if text == original and is_file(path) else f"{text}\n"}
    _account(draft, choices)
    is_here = (choices.ssh or draft.site.ssh) == "local"
    folder = words.plain(str(path.resolve().parent)) if is_here else (words.HOME,)
    if choices.workdir:
        folder = words.from_path(choices.workdir)
    elif not is_here and (not dialect.starts_at_home or draft.starts_in or dialect.submit_variable in text):
        draft.note(1, "The script is taken to be submitted from `~`. If it is not, give --workdir.")
    draft.as_script["workdir"] = words.as_path(folder)
    try:
        if draft.differences:
            raise DiffersError(draft.differences[0].line, draft.differences[0].text)
        body.place(text, draft, folder, choices.image)
    except DiffersError as error:
        draft.fall_back(error.line, error.why + " --image is not used." * bool(choices.image))
    return draft


def _from_the_project(path: Path, root: Path) -> str:
    full = path.resolve()
    return str(full.relative_to(root.resolve()) if full.is_relative_to(root.resolve()) else full)


def _account(draft: JobDraft, choices: Choices) -> None:
    own, line = draft.keys.get("account"), draft.lines.get("account", 1)
    if own and (choices.account or own == STAND_IN):
        draft.as_script["account"] = choices.account or draft.site.account or STAND_IN
    if own and (choices.account or (own == STAND_IN and draft.site.account)):
        del draft.keys["account"]
        if own not in (choices.account, STAND_IN):
            draft.note(line, f"The account `{own}` is left out, for that of --account.")
    elif own == STAND_IN:
        draft.note(line, f"The account is a placeholder, so `{STAND_IN}` is there. Replace it, or give --account.")


def _as_name(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9_.-]+", "-", text).strip("-_.")[:58]


def _name(draft: JobDraft, path: Path, taken: dict[str, JobDraft]) -> str:
    own = _as_name(draft.name)
    wanted = own if own and own not in taken else _as_name(path.stem) or "job"
    # To Pulumi, a mapping with the one key `secure` is a secret.
    name = unused_name(wanted, (*taken, "secure"))
    if draft.name and name != draft.name:
        draft.note(1, f"The name `{draft.name}` is taken, or can't be a job's, so this one is `{name}`.")
    return name


def _clusters(drafts: list[JobDraft], choices: Choices) -> dict[str, dict[str, Any]]:
    groups: dict[str, list[JobDraft]] = {}
    for draft in drafts:
        needs = (draft.cluster.get(key, getattr(draft.site, key, None)) for key in _EXCLUSIVE)
        groups.setdefault(repr([draft.site.kind, *needs]), []).append(draft)
    clusters: dict[str, dict[str, Any]] = {}
    for members in groups.values():
        site = members[0].site
        wanted = _as_name(Path(site.site).stem) or site.kind if site.site else site.kind
        name = unused_name(wanted, clusters)
        clusters[name] = _cluster(members, choices)
        if name != wanted:
            clusters[name]["dir"] = (choices.folder or site.roomier_dir or site.dir).rstrip("/") + name.removeprefix(
                wanted
            )
            members[0].note(1, f"It needs other cluster keys than the scripts before it, so it goes to `{name}`.")
        for draft in members if len(groups) > 1 else ():
            draft.keys["cluster"] = name
    return clusters


def _cluster(members: list[JobDraft], choices: Choices) -> dict[str, Any]:
    site = members[0].site
    keys: dict[str, Any] = {"site": site.site} if site.site else {"kind": site.kind}
    if not (choices.ssh or site.ssh):
        keys["ssh"] = f"{STAND_IN}.invalid"
        members[0].note(1, f"The cluster's `ssh: {keys['ssh']}` is a stand-in. Replace it, or give --ssh or --site.")
    given = {"ssh": choices.ssh, "account": choices.account, "dir": choices.folder}
    keys |= {key: value for key, value in given.items() if value}
    for key, value in (item for draft in members for item in draft.cluster.items()):
        if isinstance(value, dict):
            keys[key] = keys.get(key, {}) | value
        elif value != getattr(site, key):
            keys[key] = value
    return keys

"""Turns a script that sets variables and then starts one container into keys."""

import re

from gpuyard import shell
from gpuyard.importer.draft import DiffersError, JobDraft
from gpuyard.runtimes.apptainer.runtime import SifRuntime
from gpuyard.shell_syntax import words
from gpuyard.shell_syntax.statements import Statement
from gpuyard.shell_syntax.words import Known, Word
from gpuyard.spec.images import Reference

# Variables that repeat each other would grow without end.
_MOST_PARTS = 200
# The runtime keeps these out of the container, or they are meant for it.
_HOST_ONLY = re.compile(r"PATH|LD_\w+|HOME|PWD|IFS|(SINGULARITY|APPTAINER|SLURM|PBS)\w+")
_FOR_THE_CONTAINER = re.compile(
    rf"(?:SINGULARITY|APPTAINER)ENV_(?!(?:PRE|AP)PEND_PATH|(?:LD_\w+|PATH|HOME)$)({shell.NAME})"
)


def place(script: list[Statement], draft: JobDraft, known: dict[str, Word]) -> None:
    """`known` has the folders that it starts with."""
    exported: dict[str, int] = {}
    unknown: set[str] = set()
    *before, last = script
    for statement in before:
        unknown |= _learn(statement, known, exported, unknown)
    for name, line in exported.items():
        if (value := words.as_value(known[name])) is None:
            raise DiffersError(line, f"`env` can't hold the value of {name}.")
        draft.put("env", inside[1] if (inside := _FOR_THE_CONTAINER.fullmatch(name)) else name, value, line)
    _launch(last, draft, known)
    # gpuyard would otherwise hide the packages in ~/.local, which the script has.
    draft.keys.setdefault("env", {}).setdefault("PYTHONNOUSERSITE", "")


def _plain_words(statement: Statement, known: Known) -> list[Word]:
    """Refuses what only the node's own shell could work out."""
    found = statement.words
    parts = [part for word in found or () for part in words.substituted(word, known)]
    has_pattern = any(
        not p.quoted and re.search(r"[*?{[~]", p.text) for word in found or () for p in word if p.kind == "text"
    )
    names = {part.text for part in parts if part.kind == "variable"} - {"HOME"}
    if (
        not found
        or has_pattern
        or any(part.kind == "code" for part in parts)
        or any(re.fullmatch(r"PATH|LD_\w+", n) for n in names)
    ):
        raise DiffersError(statement.line, "This needs the node's own shell, beside a container.")
    return found


def _learn(statement: Statement, known: dict[str, Word], exported: dict[str, int], unknown: set[str]) -> set[str]:
    """Returns the variables that it takes from the node."""
    found = _plain_words(statement, known)
    first = words.literal(found[0])
    if statement.text == "set -e":
        return set()
    if first == "cd" and len(found) == 2 and len(target := words.fields(found[1], known)) == 1:
        known["PWD"] = words.below(known["PWD"], target[0])
        return words.variables(target[0])
    taken: set[str] = set()
    for word in found[first == "export" :] or found:
        name, value = words.assignment(word) or ("", ())
        value = words.substituted(value, known)
        is_for_the_host = _HOST_ONLY.fullmatch(name) and not _FOR_THE_CONTAINER.fullmatch(name)
        if not name or is_for_the_host or name in unknown | taken or len(value) > _MOST_PARTS:
            raise DiffersError(statement.line, "This runs on the node, beside a container.")
        known[name], taken = value, taken | words.variables(value) - {name}
        exported |= (
            {name: statement.line} if first == "export" or name in exported or name in words.variables(value) else {}
        )
    return taken


def _launch(statement: Statement, draft: JobDraft, known: Known) -> None:
    line, folder = statement.line, known["PWD"]
    rest = [field for word in _plain_words(statement, known) for field in words.fields(word, known)]
    program, action, *_ = [*map(words.literal, rest[:2]), None, None]
    if program not in SifRuntime.programs or action not in ("exec", "run") or not draft.site.runs_sifs:
        raise DiffersError(line, "Its last command is not `exec` or `run` of the cluster's container runtime.")
    image, *command = _after_options(rest[2:], draft, folder, line)
    reference = words.literal(image) or ""
    path = reference if reference.startswith("docker://") else path_of(words.below(folder, image), line)
    if "://" in words.outline(image) and not Reference.parse(reference):
        raise DiffersError(line, "Only the runtime can pull this image.")
    run_in(next((name for name, listed in draft.site.images.items() if listed == path), path), folder, draft, line)
    if any(not part.quoted and re.search(r"[*?]", part.text) for word in command for part in word):
        raise DiffersError(line, "The node's shell would expand this pattern.")
    if action == "exec" and command:
        draft.set("run", " ".join(map(words.as_shell, command)), line)
    elif action == "run" and None not in (texts := list(map(words.literal, command))):
        draft.set("args", texts, line)
    else:
        raise DiffersError(line, "`args` can't hold these arguments.")


def _after_options(rest: list[Word], draft: JobDraft, folder: Word, line: int) -> list[Word]:
    has_gpus = False
    while rest and words.outline(rest[0]).startswith("-"):
        name, *value = words.split(rest.pop(0), "=", 1)
        if (option := words.outline(name)) == f"--{draft.site.gpu_flag}":
            has_gpus = True
        elif option in ("-B", "--bind") and (value or rest):
            for bind in words.split((value or rest).pop(0), ","):
                source, target, mode = (*words.split(bind, ":", 2), (), ())[:3]
                ends = (path_of(words.below(folder, path), line) for path in (source, target or source))
                draft.add("mounts", ":".join([*ends, *filter(None, [words.outline(mode)])]), line)
        else:
            raise DiffersError(line, f"`{option}` has no key.")
    if not rest or has_gpus != bool(draft.gpus):
        raise DiffersError(line, "gpuyard gives a container the GPUs of its job, and no others.")
    return rest


def run_in(image: str, folder: Word, draft: JobDraft, line: int) -> None:
    """Also mounts the folder, since the runtime would have mounted the one that it was called in."""
    draft.set("image", image, line)
    draft.set("workdir", path := path_of(folder, line), line)
    if not re.match(r"~|/$", path) and path not in (mount.split(":")[1] for mount in draft.keys.get("mounts", ())):
        draft.add("mounts", f"{path}:{path}", line)


def path_of(word: Word, line: int) -> str:
    if (path := words.as_path(word)) is None:
        raise DiffersError(line, "A key can't hold this path.")
    return path

"""Findings from what was seen on the cluster."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import PurePosixPath

from gpuyard.findings import Finding, Severity
from gpuyard.mistakes import packages, shell_faults
from gpuyard.mistakes.reading import Argument
from gpuyard.preflight.questions import Interpreter, Questions, Seen
from gpuyard.rules import compatibility
from gpuyard.shell_syntax.words import outline

_OF_A_NODE = re.compile(r"/(tmp|var|run|dev|local\w*|lscratch|nvme\w*|raid\w*|ssd\w*)(/|$)")
_NO_MODULE = re.compile(
    r"(?i)module\(s\) (are unknown|or extension)|Unable to locate a modulefile|module.* (not found|conflict)"
)
_OTHER_CPU = re.compile(r"(?i)image targets .* cannot run on|architecture .* could not run|exec format error")
_LITTLE_ROOM_KB = 100 << 10


def of(questions: Questions, seen: Seen, sees_the_nodes: bool) -> Iterator[Finding]:
    reading, job = questions.reading, questions.reading.job
    yield from _mounts(questions, seen, sees_the_nodes)
    yield from _output(questions, seen.inside | seen.outside, sees_the_nodes)
    if seen.failure:
        yield _failure(questions, seen.failure, sees_the_nodes)
        return
    for number, argument in enumerate(questions.paths):
        yield from _path(questions, argument, f"path.{number}", seen, sees_the_nodes)
    if _has_unseen_software(questions, seen):
        return
    where = "its image" if job.image else "its environment"
    for name, step in questions.programs.items():
        state, _, lacked = seen.inside.get(f"program.{name}", "").partition(" ")
        if state == "missing":
            # A node may have programs that its login node lacks, but an image or a virtualenv is the same on both.
            is_certain = bool(
                sees_the_nodes or job.image or job.spec.venv or job.spec.conda or step.python or name == "conda"
            )
            fix = _FOR_PROGRAM.get(
                name, "Check its spelling, or add what has it: `venv`, `conda`, `modules` or an `image`."
            )
            yield reading.finding(step, "missing-program", is_certain, f"{where} has no command `{name}`.", fix)
        elif lacked:
            cause = f"`{name}` was built on a newer system, and needs {lacked}."
            yield reading.finding(
                step, "newer-system", bool(sees_the_nodes or job.image), cause, "Build it there, or use an image."
            )
    yield from shell_faults.unset_variables(
        reading, [n for n in reading.variables if seen.inside.get(f"variable.{n}") == ""]
    )
    for interpreter in questions.interpreters.values():
        yield from _python(questions, interpreter, seen, where)


def _has_unseen_software(questions: Questions, seen: Seen) -> bool:
    """The look has neither the job's code, nor its folders, nor a mount that is missing here."""
    env = questions.reading.job.env
    paths = f"{env.get('PATH', '')} {env.get('PYTHONPATH', '').replace('${CODE_DIR}', '')}"
    lacks_a_mount = any(key.startswith("mount.") and fact != "there" for key, fact in seen.outside.items())
    return lacks_a_mount or bool(re.search(r"_DIR|SCRATCHDIR|\$\{PWD|(^|[: ])[.\w]", paths))


_FOR_PROGRAM = {
    "python": "Write `python3`, or give it a `venv`, `conda` or `modules`.",
    "conda": "Write `conda: {name: NAME}` in place of `conda activate NAME`.",
}


def _failure(questions: Questions, said: str, sees_the_nodes: bool) -> Finding:
    job = questions.reading.job
    if _NO_MODULE.search(said) and "command not found" not in said:
        cause = f"{job.subject}: its modules don't load: {said}"
        return job.origin.at("modules").error("missing-module", cause, "See `module avail` on the cluster.")
    if _OTHER_CPU.search(said):
        # A site's nodes may have other processors than its login node.
        is_certain = sees_the_nodes or job.cluster.spec.platform == "linux/amd64"
        cause = f"{job.subject}: its image is for another kind of processor: {said}"
        return job.origin.at("image").finding(
            "image-platform", _severity(is_certain), cause, "Use one that is built for the cluster's."
        )
    return job.origin.warning(
        "not-seen", f"{job.subject}: its software could not be looked at: {said}", "Nothing in it was checked."
    )


def _severity(is_certain: object) -> Severity:
    return "error" if is_certain else "warning"


def _is_surely_missing(fact: str, sees_the_nodes: bool) -> bool:
    """A folder that the login node has nothing of may be one that only the nodes mount."""
    state, _, near = fact.partition(" ")
    return state == "missing" and (
        sees_the_nodes or (len(PurePosixPath(near).parts) > 2 and not _OF_A_NODE.match(near))
    )


def _mounts(questions: Questions, seen: Seen, sees_the_nodes: bool) -> Iterator[Finding]:
    job = questions.reading.job
    for number, mount in enumerate(job.mounts):
        fact, origin = seen.outside.get(f"mount.{number}", ""), job.origin.at("mounts", number)
        if fact == "unreadable":
            yield origin.error("unreadable-input", f"{job.subject} may not read {mount.path}.", "Ask its owner.")
        elif mount.read_only and _is_surely_missing(fact, sees_the_nodes) and not (job.spec.setup or job.spec.after):
            yield origin.error(
                "missing-input", f"{job.subject} mounts {mount.path}, which is not there.", _WHERE_IT_WENT
            )


_WHERE_IT_WENT = "Check its spelling. If the site has purged it, copy it there again."


def _output(questions: Questions, facts: dict[str, str], sees_the_nodes: bool) -> Iterator[Finding]:
    job, (said, _, near) = questions.reading.job, facts.get("output", "").partition(":")
    origin, is_full = job.origin.at("output"), re.search(r"quota|space", said)
    room = "Remove what you no longer need, as with `gpuyard clean --cache`, or give another `output`."
    is_closed = re.search("denied|Read-only", said) and _is_surely_missing(f"missing {near}", sees_the_nodes)
    if (is_full or is_closed) and not job.spec.setup:
        cause = f"{job.subject} can't write its output in {near}: {said}."
        yield origin.error(
            "no-room" if is_full else "unwritable-output", cause, room if is_full else "Give another `output`."
        )
    elif facts.get("output.quota"):
        yield origin.warning("no-room", f"{job.subject}: you are over your quota of bytes or files in {near}.", room)
    elif not said and (free := facts.get("output.free", "")).isdecimal() and int(free) < _LITTLE_ROOM_KB:
        yield origin.warning("no-room", f"{job.subject}: {near} has only {int(free) >> 10} MB free.", room)


def _path(questions: Questions, argument: Argument, key: str, seen: Seen, sees_the_nodes: bool) -> Iterator[Finding]:
    reading, job, name = questions.reading, questions.reading.job, argument.shown
    inside, outside = seen.inside.get(key, ""), seen.outside.get(key, "")
    value = (
        job.env.get(argument.word[0].text, "") + outline(argument.word).lstrip("$")
        if argument.word[0].kind == "variable"
        else name
    )
    # A mount that is missing here was left out of the look.
    is_hidden = any(
        seen.outside.get(f"mount.{n}", "there") != "there" and value.startswith(m.target)
        for n, m in enumerate(job.mounts)
    )
    if not argument.role or is_hidden or not argument.step.is_certain:
        return
    if inside == "unreadable":
        yield reading.finding(argument.step, "unreadable-input", True, f"it may not read {name}.", "Ask its owner.")
    elif inside.startswith("missing") and outside == "there":
        cause = f"{name} is on the cluster, but its container doesn't see it."
        yield reading.finding(argument.step, "not-mounted", True, cause, "Add its folder to `mounts`.")
    elif _is_surely_missing(inside, sees_the_nodes) or (
        inside.startswith("missing") and _is_surely_missing(outside, sees_the_nodes)
    ):
        # A program may download into a folder that it is given.
        is_certain = argument.role == "program" or bool(re.search(r"\.[A-Za-z]\w{0,7}$", value))
        yield reading.finding(
            argument.step, "missing-input", is_certain, f"there is no {name} on {job.cluster.name}.", _WHERE_IT_WENT
        )


def _python(questions: Questions, interpreter: Interpreter, seen: Seen, where: str) -> Iterator[Finding]:
    reading, job, step = questions.reading, questions.reading.job, interpreter.step
    missing, there, build = (
        seen.inside.get(f"python.{interpreter.name}.{key}", "").split() for key in ("missing", "missing_there", "torch")
    )
    for name in (*missing, *there):
        if name in interpreter.imports:
            yield packages.finding(reading, interpreter.imports[name], step.is_certain, f"which {where} lacks")
        else:
            fix = f"Check the spelling, or add {packages.distribution_of(name)} to its `venv` or `conda`."
            yield reading.finding(step, "missing-package", True, f"{where} has no module {name}.", fix)
    if not (job.request.gpus and build and ("torch" in interpreter.imports or "torchrun" in reading.text)):
        return
    origin = job.origin.at("conda" if job.spec.conda else "venv" if job.spec.venv else "image")
    if build == ["cpu"]:
        # Some programs have PyTorch only to load their data.
        is_certain = not any(reach.says(r"\b(jax|tensorflow|cupy|torch_xla|xgboost)\b") for _, reach in reading.reaches)
        cause = f"{job.subject}: the PyTorch in {where} is built for CPUs, so its GPUs would sit idle."
        yield origin.finding(
            "cpu-build", _severity(is_certain), cause, "Pin a build for CUDA or ROCm, such as conda's `pytorch-gpu`."
        )
    elif build[0] == "cuda":
        for found in compatibility.check(replace(job.request, image=None, cuda=build[1]), job.cluster.spec):
            is_certain = found.severity == "error" and job.cluster.spec.is_confirmed(found.fact or "")
            if found.rule not in (*job.spec.waive, *job.cluster.spec.waive):
                message = found.message.replace("has an image with", "has a PyTorch for")
                yield origin.finding(
                    found.rule,
                    _severity(is_certain),
                    f"{job.subject} {message}",
                    found.fix.replace("an image with", "a PyTorch for").partition(", and declare")[0],
                )

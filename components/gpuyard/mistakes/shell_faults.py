"""Mistakes in a job's shell: its syntax, the files that it names, and the variables that it reads."""

import os
import re
import subprocess
from collections.abc import Collection, Iterator
from functools import cache

from gpuyard.findings import Finding, nearest
from gpuyard.mistakes.reading import Reading
from gpuyard.shell_syntax.words import outline, variables

_SIMPLE = re.compile(
    r"""(?!(if|then|else|elif|fi|for|while|until|do|done|case|esac)\b)([\w./=:,@%+$~ -]|"[\w./=$ -]*")*\n?"""
)
_OF_A_SITE = re.compile(r"HOME|USER|LOGNAME|SHELL|LANG|TERM|\w*(SCRATCH|WORK|PROJ|STORE|TMP|_HOME|ROOT|PREFIX|_ENV)\w*")
_OF_A_TASK = {"SLURM_PROCID", "SLURM_NODEID", "SLURM_LOCALID"}
_INSTALLS = re.compile(r"(\S*python\S* -m |uv )?(pip[\d.]*|conda|mamba|micromamba) (install|env create|create) ")


def check(reading: Reading) -> Iterator[Finding]:
    yield from _syntax(reading)
    yield from _missing_files(reading)
    for step in reading.steps:
        line = " ".join(map(outline, step.words))
        if step.program == "srun" and (early := _OF_A_TASK & {name for word in step.words for name in variables(word)}):
            cause = f"${min(early)} is filled in before srun starts, so every task gets the same number."
            yield reading.finding(step, "early-expansion", False, cause, "Put the command in `bash -c '...'`.")
        elif _INSTALLS.match(line) and not re.search(r"--no-index|--offline|--no-deps| \.$|\.whl", line):
            cause = "it installs packages while it holds its GPUs, which fails on nodes that have no internet."
            if reading.job.request.gpus and reading.job.cluster.spec.capabilities.honours("job", "directives"):
                yield reading.finding(step, "installs-at-start", False, cause, "Declare them under `venv` or `conda`.")


def _syntax(reading: Reading) -> Iterator[Finding]:
    job = reading.job
    is_bash = not (job.script and re.match(r"#!(?!.*\b(ba)?sh\b)", job.script.text))
    texts = {
        "script" if job.script else "run": reading.text * is_bash,
        "setup": job.spec.setup,
        "teardown": job.spec.teardown,
    }
    for key, text in texts.items():
        if text and not _SIMPLE.fullmatch(text) and (fault := _syntax_error(text)):
            origin = job.script.origin.at(fault[0]) if job.script and key == "script" else job.origin.at(key)
            # What follows an `exit` is never read, and a `teardown` can't fail its job.
            is_certain = key != "teardown" and not re.search(r"\b(exit|exec)\b", text)
            cause = f"{job.subject}: line {fault[0]} of its `{key}` is not valid shell: {fault[1]}."
            yield origin.finding("shell-syntax", "error" if is_certain else "warning", cause, "Mend it.")


@cache
def _syntax_error(text: str) -> tuple[int, str] | None:
    """The bash of macOS is too old to judge what a cluster's would run."""
    command = ["sh", "-c", """exec bash -c '[ "$BASH_VERSINFO" -lt 4 ] || LC_ALL=C exec "$BASH" -O extglob -n'"""]
    done = subprocess.run(command, input=text, capture_output=True, errors="replace", check=False)
    found = re.search(r"line (\d+): (?!warning)(.*)", done.stderr)
    return (int(found[1]), found[2]) if done.returncode and found else None


def _missing_files(reading: Reading) -> Iterator[Finding]:
    for argument in reading.arguments():
        step, sources, is_run = argument.step, reading.sources, argument.role == "program"
        name, has_suffix = reading.in_the_code(argument.word, step), re.search(r"\.[A-Za-z]\w{0,7}$", argument.shown)
        is_on_path = argument.word is step.words[0] and "/" not in step.program
        if not (name and sources and argument.role and (has_suffix or is_run)) or name in sources.names:
            continue
        if os.path.lexists(sources.folder / name):
            if (
                is_run
                and step.has_sent_files
                and not is_on_path
                and _is_plain_file(sources.folder / name, sources.folder)
            ):
                cause = f"it runs {name}, which is not sent: Git ignores it, or it is gpuyard's."
                yield reading.finding(step, "ignored-file", True, cause, "Take it out of .gitignore.")
            continue
        elsewhere = sorted(other for other in sources.names if other.endswith(f"/{name}"))
        suffix = os.path.splitext(name)[1]
        near = nearest(
            name, sorted(other for other in sources.names if os.path.splitext(other)[1][:2] == suffix[:2]), 0.8
        )
        is_behind_a_link = any(name.startswith(f"{other}/") for other in sources.names)
        is_telling = (is_run and (near or elsewhere or not is_on_path)) or (near and not elsewhere)
        if is_telling and not is_behind_a_link and step.has_sent_files:
            meant = next(iter(elsewhere), near)
            fix = f"Did you mean {meant}?" if meant else "Check its name, and that `code` is the folder that holds it."
            is_certain = is_run and bool(not is_on_path or near)
            yield reading.finding(step, "missing-file", is_certain, f"its code has no {name}.", fix)


def _is_plain_file(path: os.PathLike[str], top: os.PathLike[str]) -> bool:
    return os.path.isfile(path) and os.path.relpath(os.path.realpath(path), os.path.realpath(top)) == os.path.relpath(
        path, top
    )


def unset_variables(reading: Reading, unset: Collection[str] | None = None) -> Iterator[Finding]:
    """`unset` has those that were not set on the cluster. Without it, a site or a module is given the benefit."""
    job = reading.job
    declared = sorted({*job.env, *job.spec.sweep, *job.spec.secrets, "OUTPUT_DIR", "CODE_DIR", "GPUS_PER_NODE"})
    for name, step in reading.variables.items():
        near = nearest(name, declared, 0.8)
        may_be_set = job.spec.modules or job.script or _OF_A_SITE.fullmatch(name) or f"${name}" in str(job.cluster.spec)
        if (name in unset and not _OF_A_SITE.fullmatch(name)) if unset is not None else (near or not may_be_set):
            cause = f"nothing {'in the stack file ' * (unset is None)}sets ${name}."
            fix = f"Did you mean ${near}?" if near else f"Add it to `env`. If it may be empty, write ${{{name}:-}}."
            yield reading.finding(step, "unset-variable", bool(near and unset), cause, fix)

"""Keeps a failure in the user's shell from passing for success.

`set -e` overlooks what fails before a `|` or an `&&`, and `pipefail` would also fail `yes | head -1`. So each such
command is judged by what it is: work that must succeed, a question whose answer may be no, or a doubt to be named.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import PurePosixPath

from gpuyard import shell
from gpuyard.execution.script import own_part
from gpuyard.plan.model import AnyWorkload
from gpuyard.shell_syntax.pipelines import Chain, Command, chains

_WORK = re.compile(
    r"(python|pip)[\d.]*|torchrun|accelerate|deepspeed|horovodrun|srun|mpirun|mpiexec|jupyter|papermill|uv|pytest"
    r"|Rscript|julia|matlab|java|bash|sh|make|cmake|nvcc|apptainer|singularity|.*\.(py|sh|R|jl)"
    r"|cd|pushd|source|\.|mkdir|cp|mv|rsync|tar|unzip"
)
_QUESTIONS = re.compile(r"\[|test|false|[efz]?grep|rg|pgrep|diff|cmp|which|type|hash|command|read|let|expr|\(\(.*")
_NEVER_FAIL = ("echo", "printf", "true", ":", "yes", "export", "env", "date", "pwd")
_BEFORE_THE_PROGRAM = re.compile(rf"{shell.NAME}=.*|env|nice|nohup|stdbuf|unbuffer|exec|/usr/bin/time|-.*", re.S)
_COPIERS = ("tee", "cat", "ts")
# These read to the end. After any other, the writer may fail merely because its reader has had enough.
_DRAINS = (*_COPIERS, "tail", "sort", "uniq", "wc", "tr", "cut", "gzip", "zstd", "xz", "grep", "sed", "awk", "jq")
_STOPS_EARLY = re.compile(r"-\w*[qml]\w*|--(quiet|silent|max-count).*|.*(\d|\b)(q|exit)\b.*", re.S)
_LONGEST_LABEL = 60


def guarded(text: str) -> str:
    """Returns the text with calls of shell/guard.sh, or as it is if nothing in it can hide a failure."""
    if not re.search(r"\||&&", text):
        return text
    can_fail = not re.search(r"\bset\s+(\+\w*e|\+o\s+errexit)", text)
    minds_its_pipes = "pipefail" in text or "PIPESTATUS" in text
    insertions: list[tuple[int, str]] = []
    for chain in (chain for chain in chains(text) if not chain.is_asked):
        for index, stages in enumerate(chain.pipelines):
            around = [] if minds_its_pipes else list(_around_a_pipeline(text, stages, can_fail))
            before, after = _around_a_link(text, chain, index, can_fail)
            insertions += [(stages[0].start, before), *around, (stages[-1].end, after)]
    pieces, position = [], 0
    for place, addition in sorted(insertions, key=lambda insertion: insertion[0]):
        pieces += [text[position:place], addition]
        position = place
    return "".join([*pieces, text[position:]])


def with_functions(text: str | None) -> str | None:
    """Returns the guarded text after the functions that it calls, for shell that nothing else comes before."""
    return text and (text if (changed := guarded(text)) == text else own_part("guard").lstrip() + changed)


def preparation(workload: AnyWorkload, env: Mapping[str, str] | None = None) -> list[str]:
    """Returns the lines that come before a job's guarded command. They also name each variable that nothing sets."""
    env, run = env or workload.env, workload.spec.run or ""
    unset = [
        f'[ "${{{other}+set}}" ] || gpuyard_doubt {shell.quote(f"{other} is not set, and `env.{name}` refers to it")}'
        for name, value in sorted(env.items())
        for other in sorted(shell.references(value) - {*env})
    ]
    guards = [own_part("guard").strip(), *unset] if unset or guarded(run) != run else []
    return [*guards, *[f"set -- {shell.join(workload.one_run.arguments)}"] * bool(run and workload.one_run.arguments)]


def _program(command: Command) -> tuple[str, list[str]]:
    words = [word.text for word in command.words]
    while words[1:] and _BEFORE_THE_PROGRAM.fullmatch(words[0]):
        words = words[1:]
    return (words[0].strip("\"'"), words[1:]) if words else ("", [])


def _is_work(command: Command) -> bool:
    program = _program(command)[0]
    return program.startswith("./") or bool(_WORK.fullmatch(PurePosixPath(program).name or program))


def _label(text: str, first: Command, last: Command) -> str:
    label = " ".join(text[first.start : last.end].replace("\\\n", "").split())
    return shell.quote(label if len(label) <= _LONGEST_LABEL else f"{label[: _LONGEST_LABEL - 3]}...")


def _drains(command: Command) -> bool:
    program, arguments = _program(command)
    return program in _DRAINS and not (
        program in ("grep", "sed", "awk") and any(map(_STOPS_EARLY.fullmatch, arguments))
    )


def _around_a_pipeline(text: str, stages: Sequence[Command], can_fail: bool) -> Iterator[tuple[int, str]]:
    watched = [index for index, stage in enumerate(stages[:-1]) if _program(stage)[0] not in _NEVER_FAIL]
    if watched:
        yield stages[0].start, "{ "
    for index in watched:
        stage, readers = stages[index], stages[index + 1 :]
        is_only_copied = all(_program(reader)[0] in _COPIERS for reader in readers)
        must = can_fail and (is_only_copied or (_is_work(stage) and all(map(_drains, readers))))
        verb = "asks" if _QUESTIONS.fullmatch(_program(stage)[0]) else "must" if must else "should"
        yield stage.start, f"{{ gpuyard_stage {verb} {_label(text, stage, stage)}; "
        yield stage.end, "; }"
    if watched:
        yield stages[-1].end, "; gpuyard_piped; }"


def _around_a_link(text: str, chain: Chain, index: int, can_fail: bool) -> tuple[str, str]:
    """A list with an `||` deals with its own failures."""
    stages = chain.pipelines[index]
    program, arguments = _program(stages[-1])
    is_question = not stages[-1].words or _QUESTIONS.fullmatch(program)
    if index == len(chain.operators) or "||" in chain.operators or is_question or program in _NEVER_FAIL:
        return "", ""
    is_probe = bool({"-c", "--version", "show"} & {*arguments})
    is_work = (_is_work(stages[-1]) and not is_probe) or (stages[1:] and program in _COPIERS)
    verb = "must" if can_fail and is_work and not chain.is_in_a_function else "should"
    return "{ ", f" || gpuyard_failed {verb} {_label(text, stages[0], stages[-1])}; }}"

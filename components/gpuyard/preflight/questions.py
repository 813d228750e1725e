"""The shell that asks a cluster about one job, and its answers."""

import re
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from gpuyard import shell
from gpuyard.execution import layout, settings
from gpuyard.execution.script import own_part
from gpuyard.findings import GpuyardError
from gpuyard.interfaces.scout import Scout
from gpuyard.mistakes.python_reach import Import
from gpuyard.mistakes.reading import Argument, Reading
from gpuyard.mistakes.steps import Step
from gpuyard.plan.model import Job, OneRun
from gpuyard.remote.transport import UnreachableError
from gpuyard.shell_syntax.words import Word, as_shell, has_code, outline, substituted, variables

_PROGRAM = re.compile(r"[\w][\w.+-]*")
# The shell or the scheduler has these, or only a node with a GPU does.
_ALWAYS_THERE = re.compile(
    r"source|declare|typeset|local|let|shopt|pushd|popd|mapfile|readarray|disown|time|builtin|compgen|module|ml"
    r"|s(run|batch|control|queue|cancel|acct|info|bcast)|q(sub|stat|del)|pbs\w+|aprun|ibrun|(nvidia|rocm|amd)-smi|.*\.(py|sh|ipynb)"
)
_MOST_PATHS = 40


@dataclass
class Seen:
    outside: dict[str, str] = field(default_factory=dict)
    inside: dict[str, str] = field(default_factory=dict)
    failure: str = ""
    """This is what was said, if the look from inside never came about."""

    @property
    def minors(self) -> dict[str, int]:
        return {key[7:-6]: int(value) for key, value in self.inside.items() if key.endswith(".minor")}


@dataclass(frozen=True)
class Interpreter:
    name: str
    step: Step
    imports: dict[str, Import]
    module: str | None
    """This is the top of what `-m` names, unless the code has it."""
    file: Word | None
    """This is its program, if that lies on the cluster."""


@dataclass(frozen=True)
class Questions:
    reading: Reading

    def _is_known_now(self, word: Word) -> bool:
        is_full = word and (outline(word).startswith("/") or (word[0].kind == "variable" and self._holds_a_path(word)))
        is_settled = not has_code(word) and not any(map(self.reading.is_set_later, variables(word)))
        return bool(is_full and is_settled and not re.search(r"[*?[{\s:,]|^/(dev|proc|sys)/", outline(word)))

    def _holds_a_path(self, word: Word) -> bool:
        value = self.reading.job.env.get(word[0].text)
        is_late = value and any(map(self.reading.is_set_later, shell.references(value)))
        return not is_late and (outline(word).startswith("$/") or bool(value and value.startswith(("/", "${"))))

    @cached_property
    def paths(self) -> list[Argument]:
        found = (
            each for each in self.reading.arguments() if each.step.has_sent_files and self._is_known_now(each.word)
        )
        return list(found)[:_MOST_PATHS]

    @cached_property
    def programs(self) -> dict[str, Step]:
        steps = (step for step in reversed(self.reading.steps) if step.has_declared_software and step.is_certain)
        return {s.program: s for s in steps if _PROGRAM.fullmatch(s.program) and not _ALWAYS_THERE.fullmatch(s.program)}

    @cached_property
    def interpreters(self) -> dict[str, Interpreter]:
        reading, found, job = self.reading, dict[str, Interpreter](), self.reading.job
        for step in reading.steps:
            if step.python and step.has_declared_software and re.fullmatch(r"(/[\w./-]*/)?[\w.]+", step.python[0]):
                name, file, module = step.python
                reach = next((reach for each, reach in reading.reaches if each is step), None)
                is_outside = not (job.spec.workdir or "cd " in reading.text) and step.has_sent_files
                top = module.partition(".")[0] if module and not reach and is_outside else None
                top = None if reading.sources and top in reading.sources.parts else top
                there = file if file and self._is_known_now(file) and is_outside and not job.spec.pythonpath else None
                first = found.setdefault(name, Interpreter(name, step, {}, top, there))
                first.imports.update(reach.imports if reach and step.has_sent_files else {})
        return found

    def _about_paths(self) -> list[str]:
        # A variable that is not set would make another path of it.
        words = (as_shell(substituted(argument.word, {})) for argument in self.paths)
        return [f"(set -u; gpuyard_look_at path.{n} {word})" for n, word in enumerate(words)]

    @cached_property
    def outside(self) -> str:
        job = self.reading.job
        env = {name: value for name, value in job.env.items() if {"/", "$"} & {*value}}
        mounts = [f"(gpuyard_look_at mount.{n} {shell.path(mount.path)})" for n, mount in enumerate(job.mounts)]
        is_late = any(map(self.reading.is_set_later, re.findall(r"\$\{?(\w+)", job.spec.output or "")))
        output = [] if is_late else [f"(gpuyard_try_writing output {settings.output_folder(job)})"]
        return "\n".join([own_part("look"), *mounts, *output, *shell.exports(env), *self._about_paths()])

    @cached_property
    def inside(self) -> str:
        finder = shell.quote(Path(__file__).with_name("find_modules.py").read_text())
        lines = [own_part("look"), "set +e", "gpuyard_fact arrived yes", *self._about_paths()]
        lines += [f"gpuyard_find_program program.{name} {name}" for name in self.programs]
        lines += [f'gpuyard_fact variable.{name} "${{{name}+set}}"' for name in self.reading.variables]
        for name, each in self.interpreters.items():
            file, modules = as_shell(substituted(each.file, {})) if each.file else "''", {*each.imports, each.module}
            listed = shell.join(sorted(filter(None, modules)))
            lines.append(f"(cd / && {name} -B -c {finder} python.{name} {file} {listed}) 2>/dev/null")
        return "\n".join([*lines, "true"])

    def probe(self, outside: dict[str, str], script: str) -> Job:
        """Returns a job with this one's software and nothing of the user's to run. It leaves out missing mounts."""
        job = self.reading.job
        mounts = tuple(each for n, each in enumerate(job.mounts) if outside.get(f"mount.{n}", "there") == "there")
        blank = dict.fromkeys(
            ("setup", "teardown", "code", "workdir", "scratch", "requeue", "mail", "array", "args", "script", "mpi")
        )
        keys = {"run": script, "sweep": dict[str, str](), "after": (), "secrets": (), "nodes": 1, "launch": "per-node"}
        spec = job.spec.model_copy(update=blank | keys | {"output": f"$GPUYARD_DIR/{layout.LIVE}"})
        request = replace(job.request, nodes=1, gpus=0, points=1)
        return replace(
            job,
            spec=spec,
            request=request,
            mounts=mounts,
            script=None,
            data=tuple(d for d in job.data if not d.spec.stage),
            one_run=OneRun(),
        )


def look(questions: Questions, scout: Scout) -> Seen:
    job, printed = questions.reading.job, scout.outside(questions.outside)
    seen, script = Seen(_facts(printed or "")), questions.inside
    if printed is None:
        script += '\ngpuyard_try_writing output "$OUTPUT_DIR"'
    try:
        printed = scout.inside(questions.probe(seen.outside, script))
    except UnreachableError:
        raise
    except GpuyardError as error:
        printed = error.cause
    seen.inside = _facts(printed)
    if not seen.inside:
        seen.failure = " ".join(printed.split())[-400:] or f"{job.cluster.name} printed nothing"
    return seen


def _facts(printed: str) -> dict[str, str]:
    return {key: value.strip() for key, value in re.findall(r"(?m)^gpuyard-fact (\S+) (.*)$", printed)}

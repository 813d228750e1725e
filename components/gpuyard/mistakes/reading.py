"""All that is read of one job: its shell's steps, the files that it is sent, and the Python that it reaches."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from gpuyard import shell
from gpuyard.findings import Finding, GpuyardError, Severity
from gpuyard.mistakes.python_reach import Reach, Sources
from gpuyard.mistakes.steps import Step, steps_in
from gpuyard.plan.build_inputs import local_path
from gpuyard.plan.code import names_in
from gpuyard.plan.model import Job, Plan
from gpuyard.shell_syntax.words import Word, as_shell, outline, variables

# gpuyard, a shell, a scheduler or a GPU's runtime sets these once the job has started.
_SET_LATER = re.compile(
    r"(SLURM|PBS|PET|PMI|PMIX|OMPI|CUDA|ROCR|NVIDIA|BASH|GPUYARD|OUTPUT_DIR_OF|APPTAINER|SINGULARITY|JOB)_\w+"
    r"|MASTER_(ADDR|PORT)|(NODE_|LOCAL_)?RANK|NNODES|GPUS_PER_NODE|WORLD_SIZE|RUN_ID|RESTART_COUNT|ARRAY_INDEX"
    r"|(PARENT_)?OUTPUT_DIR|CODE_DIR|SCRATCHDIR|TMPDIR|NCPUS|OMP_NUM_THREADS|(OLD)?PWD|S?RANDOM|E?UID|PPID|HOSTNAME"
    r"|SECONDS|LINENO|REPLY|OPT(ARG|IND)|IFS|PIPESTATUS|BASH(PID)?|EPOCH\w+|OSTYPE|SHLVL|LD_\w+|_"
    r"|(PYTHON|MAN|LIBRARY_|C|MODULE|CLASS)?PATH"
)
_INPUT = re.compile(r"(?i)--?(?!.*(out|save|log|cache|dest|write|name))[\w.-]*(data|input|config|cfg)[\w.-]*")


@dataclass(frozen=True)
class Argument:
    word: Word
    step: Step
    role: str
    """This is `program` for a file that is run, the option's name for an input, and else empty."""

    @property
    def shown(self) -> str:
        return as_shell(self.word).strip("'").replace('"$HOME"', "~").replace('"', "")


@dataclass(frozen=True)
class Reading:
    plan: Plan
    job: Job
    sources: Sources | None

    @property
    def text(self) -> str:
        return self.job.script.text if self.job.script else self.job.spec.run or ""

    @cached_property
    def steps(self) -> list[Step]:
        spec, script = self.job.spec, self.job.script
        if script and re.match(r"#!(?!.*\b(ba)?sh\b)", script.text):
            return []
        starts_in_code = spec.code and not (spec.workdir or (script and script.request.starts_in))
        return list(
            steps_in(self.text, not (spec.setup or spec.after), not spec.setup, "." if starts_in_code else None)
        )

    def finding(self, step: Step | None, rule: str, is_certain: bool, cause: str, fix: str) -> Finding:
        """A `script` goes on after a failure, so nothing in it is sure to fail the job."""
        job = self.job
        origin = job.script.origin.at(step.line) if job.script and step else job.origin.at("run")
        is_error = (
            is_certain
            and (step is None or step.is_certain)
            and not (job.script and step and step.line != self.steps[-1].line)
        )
        severity: Severity = "error" if is_error else "warning"
        return origin.finding(rule, severity, f"{job.subject}: {cause}", fix)

    def in_the_code(self, word: Word, step: Step) -> str | None:
        """Returns the path that the word has in the code, if it can mean nothing else."""
        text, folder = outline(word), step.folder
        if word and word[0][:2] == ("variable", "CODE_DIR") and "CODE_DIR=" not in self.text:
            text, folder = text[2:], "."
        if not (self.sources and folder and text) or re.search(r"^[/~]|[$*?[{]", text):
            return None
        return None if (name := os.path.normpath(f"{folder}/{text}")).startswith("..") else name

    def arguments(self) -> Iterator[Argument]:
        for step in self.steps:
            started = step.python[1] if step.python else None
            if step.program in ("bash", "sh", "Rscript", "julia") and step.words[1:]:
                started = None if outline(step.words[1]).startswith("-") else step.words[1]
            option = ""
            for index, word in enumerate(step.words):
                if word is started or (index == 0 and re.search(r"/|\.(sh|ipynb)$", step.program)):
                    yield Argument(word, step, "program")
                elif word and (joined := re.match(r"(--?[\w.-]+)=", word[0].text)) and word[0].kind == "text":
                    value = (word[0]._replace(text=word[0].text[joined.end() :]), *word[1:])
                    yield Argument(tuple(part for part in value if part.text), step, _role(joined[1]))
                elif index and not outline(word).startswith("-"):
                    yield Argument(word, step, _role(option))
                option = outline(word)

    @cached_property
    def reaches(self) -> list[tuple[Step, Reach]]:
        found, spec = [], self.job.spec
        more = [os.path.normpath(path) for path in spec.pythonpath if not path.startswith(shell.FULL_PATH_STARTS)]
        more += ["src", "."] if spec.venv and spec.venv.project else []
        for step in self.steps:
            if not (step.python and self.sources):
                continue
            _, file, module = step.python
            name = self.in_the_code(file, step) if file else None
            if name in self.sources.names:
                found.append((step, self.sources.reach((name,), (os.path.dirname(name) or ".", *more))))
            elif module and step.folder:
                roots = (os.path.normpath(step.folder), *more)
                if files := self.sources.files_of(module, roots) + self.sources.files_of(f"{module}.__main__", roots):
                    found.append((step, self.sources.reach(tuple(dict.fromkeys(files)), roots)))
        return found

    def is_set_later(self, name: str) -> bool:
        is_assigned = re.search(rf"(?<![\w$])(?<!\$\{{){name}\b|\$\{{{name}:?[-=+?]", self.text)
        if any(each.variable == name and each.spec.stage for each in self.job.data):
            return True
        return bool(is_assigned or _SET_LATER.fullmatch(name)) or name in (*self.job.spec.secrets, *self.job.spec.sweep)

    @cached_property
    def variables(self) -> dict[str, Step]:
        """Maps each variable that the job reads and doesn't set itself to the first step that does."""
        found: dict[str, Step] = {}
        for step in self.steps:
            if step.has_declared_software and step.is_certain and step.program not in ("echo", "printf", "export"):
                names = sorted(name for word in step.words for name in variables(word))
                found = {n: step for n in names if not (n in self.job.env or self.is_set_later(n))} | found
        return found


def _role(option: str) -> str:
    return option if _INPUT.fullmatch(option) else ""


def read(plan: Plan, job: Job) -> Reading:
    def sources(folder: Path) -> Sources | None:
        # A folder that can't be read is reported when it is to be sent.
        with suppress(OSError, GpuyardError):
            return Sources(folder, frozenset(plan.once(("names", folder), lambda: names_in(folder, job.root))))
        return None

    if not job.spec.code or not os.path.isdir(folder := local_path(job.root, job.spec.code)):
        return Reading(plan, job, None)
    return Reading(plan, job, plan.once(("sources", folder), lambda: sources(folder)))

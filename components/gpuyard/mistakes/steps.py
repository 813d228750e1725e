"""The commands in a job's shell, each with how much is sure about it before anything has run."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from gpuyard.shell_syntax.pipelines import chains
from gpuyard.shell_syntax.words import Word, assignment, literal, outline

PYTHON = re.compile(r"python(3(\.\d+)?)?")
_LAUNCHERS = ("torchrun", "accelerate", "deepspeed")
_WRAPPERS = ("srun", "mpirun", "mpiexec", "horovodrun", "env", "nice", "nohup", "stdbuf", "exec", "timeout", "time")
_HARMLESS = re.compile(
    r"echo|printf|true|:|date|hostname|pwd|nvidia-smi|ls|sleep|set|ulimit|umask|export|which|cd|test|\[|"
)
_CHANGES_SOFTWARE = re.compile(
    r"source|\.|eval|module|ml|conda|mamba|micromamba|spack|workon|pip[\d.]*|uv|poetry|pixi|apt(-get)?|apk|alias"
    r"|make|cmake|bash|sh|.*\.sh|\$.*"
)
_SOFTWARE_VARIABLE = re.compile(r"(PATH|PYTHON(PATH|HOME|USERBASE|NOUSERSITE))\+?=")


@dataclass(frozen=True)
class Step:
    words: Sequence[Word]
    """These begin with the program, after any variables that are set for it."""
    line: int
    is_certain: bool
    """Whether it runs whatever happens before, and its failure is the job's."""
    has_sent_files: bool
    """Nothing has run yet that could have made a file."""
    has_declared_software: bool
    """Nothing has changed which programs, packages and variables there are."""
    folder: str | None
    """This is where it runs, relative to where the job starts, if that is known."""

    @property
    def program(self) -> str:
        return outline(self.words[0])

    @property
    def python(self) -> tuple[str, Word | None, str | None] | None:
        """Returns the interpreter, and the file or else the module that it starts."""
        texts = list(map(outline, self.words))
        for index, text in enumerate(texts if PurePosixPath(texts[0]).name in _WRAPPERS else texts[:1]):
            if PYTHON.fullmatch(name := PurePosixPath(text).name):
                return text, *_started_by_python(self.words[index + 1 :])
            if name in _LAUNCHERS:
                return text.removesuffix(name) + "python3", _launched(self.words[index + 1 :]), None
            if index == 0 and text.endswith(".py"):
                return "python3", self.words[0], None
            if index and not re.fullmatch(r"-.*|[\d$]+\w?|\w+=.*", text):
                break
        return None


def _started_by_python(words: Sequence[Word]) -> tuple[Word | None, str | None]:
    while words and re.fullmatch(r"-[uBOqb]+", outline(words[0])):
        words = words[1:]
    if words[1:] and outline(words[0]) == "-m":
        module = literal(words[1]) or ""
        if module.startswith("torch.distributed."):
            return _launched(words[2:]), None
        return None, module if re.fullmatch(r"\w+(\.\w+)*", module) else None
    return (words[0] if words and not outline(words[0]).startswith("-") else None), None


def _launched(words: Sequence[Word]) -> Word | None:
    for word in words:
        if (text := outline(word)) in ("-m", "--module", "--no-python", "--no_python"):
            break
        if text.endswith(".py") and not text.startswith("-"):
            return word
    return None


def steps_in(text: str, has_sent_files: bool, has_declared_software: bool, folder: str | None) -> Iterator[Step]:
    commands = [
        (command, chain) for chain in chains(text) for stages in chain.pipelines for command in stages if command.words
    ]
    functions = set(re.findall(r"([\w:.-]+) *\(\) *[\n{(]|function +([\w:.-]+)", text))
    own = {name for names in functions for name in names}
    is_strict = not re.search(r"\bset\s+\+|\bexit\b|\btrap\b", text)
    for command, chain in sorted(commands, key=lambda each: each[0].start):
        words = [token.word for token in command.words]
        has_declared_software &= not any(_SOFTWARE_VARIABLE.match(outline(word)) for word in words)
        while words and assignment(words[0]):
            words = words[1:]
        program = outline(words[0]) if words else ""
        is_plain = not (command.words[0].nested or chain.is_asked or "||" in chain.operators)
        is_certain = is_plain and is_strict and not any(_is_a_test(stages[0].words) for stages in chain.pipelines)
        if words and program not in own:
            line = text.count("\n", 0, command.start) + 1
            yield Step(words, line, is_certain, has_sent_files, has_declared_software, folder)
        name = PurePosixPath(program).name or program
        if name in ("cd", "pushd", "popd", "source", ".", "eval"):
            target = literal(words[1]) if name == "cd" and len(words) == 2 and is_plain else None
            folder = f"{folder}/{target}" if folder and target and not target.startswith(("/", "-")) else None
        has_sent_files &= bool(_HARMLESS.fullmatch(name)) and ">" not in text[: command.end]
        installs = {"pip", "install", "develop"} & set(map(outline, words))
        has_declared_software &= not (_CHANGES_SOFTWARE.fullmatch(name) or installs)


def _is_a_test(words: Sequence[object]) -> bool:
    return not words or getattr(words[0], "text", "") in ("[", "test", "grep", "command", "which", "type")

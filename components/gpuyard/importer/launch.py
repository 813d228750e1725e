"""Parses the line that starts the work into variables, a launcher, a container and the command in it."""

import re
from dataclasses import dataclass, field
from itertools import accumulate

from gpuyard.importer import words
from gpuyard.importer.syntax import Statement, statements
from gpuyard.importer.words import Known, Word, outline
from gpuyard.runtimes.apptainer.runtime import SifRuntime

RUNTIMES = SifRuntime.programs
_LAUNCHERS = ("srun", "mpirun", "mpiexec", "mpiexec.hydra", "aprun")
_SRUN_FLAGS = re.compile(
    r"-[EHIKklOQsuvXZ]+\d*|--(exact|exclusive|overlap|overcommit|oversubscribe|label|unbuffered|verbose|quiet|pty"
    r"|kill-on-bad-exit|no-kill|preserve-env|contiguous|multi-prog|spread-job|nice|propagate)"
)
_MPI_FLAGS = re.compile(
    r"--?(v|q|l|verbose|oversubscribe|allow-run-as-root|tag-output|report-bindings|display-\w+|pernode|g?envall"
    r"|nooversubscribe|use-hwthread-cpus|no-transfer|label|timestamp-output|prepend-rank|print-rank-map)"
)
_MPI_PAIRS = re.compile(r"--?(g?mca|genv)|-env")
_RUNTIME_VALUES = re.compile(
    r"-[BHoSW]|--(bind|mount|env|env-file|home|overlay|pwd|cwd|scratch|workdir|app|hostname|network|network-args|dns"
    r"|security|add-caps|drop-caps|no-mount|fusemount|apply-cgroups|pem-path|cpus|memory|device|authfile|shell)"
)
_RUNTIME_SHORT = {"-B": "--bind", "-H": "--home", "-o": "--overlay", "-S": "--scratch", "-W": "--workdir"}
_RUNTIME_SHORT |= {"-e": "--cleanenv", "-C": "--containall", "-c": "--contain"}
Options = list[tuple[str, Word | None]]


@dataclass
class Launch:
    variables: list[tuple[str, Word]] = field(default_factory=list)
    wrappers: list[str] = field(default_factory=list)
    launcher: str | None = None
    launcher_options: Options = field(default_factory=list)
    action: str | None = None
    """This is exec, run or shell, or None if there is no container."""
    runtime_options: Options = field(default_factory=list)
    image: Word = ()
    command: list[Word] = field(default_factory=list)
    """All known variables are filled in here."""
    written: list[Word] | None = None
    """This is the command as written, or None if one variable holds both its start and the words before it."""
    before: str = ""
    """This is the text before the `&&` that precedes the launch."""
    redirections: str = ""
    after: str = ""
    """This is the text from the `&&` or `||` that follows the launch."""

    @property
    def priority(self) -> tuple[bool, bool, bool]:
        """The launch with the highest priority is taken as the job's work."""
        has_gpus = any(name in ("--nv", "--rocm") for name, _ in self.runtime_options)
        return bool(self.action), has_gpus, bool(self.launcher)


def launch_in(statement: Statement, known: Known) -> Launch | None:
    tokens, text = statement.tokens, statement.text
    if statement.unclosed or any(token.text == "&" and not token.nested for token in tokens):
        return None
    joints = [index for index, token in enumerate(tokens) if token.text in ("&&", "||") and not token.nested]
    if joints and any(token.kind == "redirect" and "<<" in token.text for token in tokens):
        return None
    for first, end in zip([0, *(joint + 1 for joint in joints)], [*joints, len(tokens)], strict=True):
        if first and tokens[first - 1].text != "&&":
            break
        last = next((n for n in range(first, end) if tokens[n].kind != "word" or tokens[n].nested), end)
        if launch := launch_of([token.word for token in tokens[first:last]], known):
            stop = tokens[end].start if end < len(tokens) else len(text)
            launch.before = text[: tokens[first - 1].start].rstrip(" \t") if first else ""
            launch.redirections = text[tokens[last].start : stop].rstrip(" \t") if last < end else ""
            launch.after = text[stop:]
            return launch
    return None


def launch_of(written: list[Word], known: Known) -> Launch | None:
    launch, expanded = Launch(), [_fields(word, known) for word in written]
    rest = [word for fields in expanded for word in fields]
    while rest and not launch.action:
        program = outline(rest[0]).rpartition("/")[2]
        if variable := words.assignment(rest[0]):
            launch.variables.append(variable)
            del rest[0]
        elif program in ("time", "exec", "env", "nohup", "command") and not outline((*rest, ())[1]).startswith("-"):
            launch.wrappers.append(program)
            del rest[0]
        elif program in _LAUNCHERS and not launch.launcher:
            launch.launcher, launch.launcher_options = program, _launcher_options(program, rest)
        elif program in RUNTIMES:
            if not _container(launch, rest):
                return None
        elif inner := _inner_command(program, rest, known):
            rest, expanded = inner, []
        else:
            break
    if not launch.action and re.search(rf"\b({'|'.join(RUNTIMES)})\s", " ".join(map(outline, rest))):
        return None
    launch.command = rest
    lengths = list(accumulate(map(len, reversed(expanded)), initial=0))
    if expanded and len(rest) in lengths:
        launch.written = written[len(expanded) - lengths.index(len(rest)) :]
    return launch if launch.action or (launch.launcher and rest) else None


def _fields(word: Word, known: Known) -> list[Word]:
    is_assignment = word and not word[0].quoted and words.assignment(word) and not words.has_code(word)
    pieces = words.fields(word, known)
    return [words.substituted(word, known)] if is_assignment and len(pieces) > 1 else pieces


def _inner_command(program: str, rest: list[Word], known: Known) -> list[Word] | None:
    """Returns the words that `eval` or `bash -c` runs, if they are a single container command."""
    is_shell = program in ("bash", "sh") and len(rest) == 3 and outline(rest[1]) == "-c"
    if not is_shell and program != "eval":
        return None
    inner = statements(" ".join(map(words.as_source, rest[2 if is_shell else 1 :])))
    found = [piece for word in inner[0].words or () for piece in words.fields(word, known)] if len(inner) == 1 else []
    programs = [outline(word).rpartition("/")[2] for word in found]
    return found if set(programs) & set(RUNTIMES) and "eval" not in programs else None


def _option(rest: list[Word]) -> tuple[str, Word | None]:
    name, *value = words.split(rest.pop(0), "=", 1)
    return words.as_source(name), value[0] if value else None


def _launcher_options(program: str, rest: list[Word]) -> Options:
    del rest[0]
    options: Options = []
    while rest and outline(rest[0]).startswith("-"):
        name, value = _option(rest)
        if program == "srun" and re.fullmatch(r"-[nNcGCpAJtw].+", name):
            name, value = name[:2], words.plain(name[2:])
        is_flag = (_SRUN_FLAGS if program == "srun" else _MPI_FLAGS).fullmatch(name)
        if value is None and not is_flag and rest and outline(rest[0]).rpartition("/")[2] not in RUNTIMES:
            value = rest.pop(0)
            if _MPI_PAIRS.fullmatch(name) and rest and "=" not in outline(value):
                value = (*value, *words.plain("="), *rest.pop(0))
        options.append((name, value))
    return options


def _container(launch: Launch, rest: list[Word]) -> bool:
    del rest[0]
    while rest and outline(rest[0]).startswith("-"):
        launch.wrappers.append(outline(rest.pop(0)))
    if not rest or (action := outline(rest.pop(0))) not in ("exec", "run", "shell"):
        return False
    while rest and outline(rest[0]).startswith("-"):
        if re.match(r"-[BHoSW][^=]", outline(rest[0])) and len(rest[0][0].text) > 1:
            first, *others = rest[0]
            rest[:1] = [words.plain(first.text[:2]), (first._replace(text=first.text[2:]), *others)]
        name, value = _option(rest)
        if value is None and _RUNTIME_VALUES.fullmatch(name) and rest:
            value = rest.pop(0)
        launch.runtime_options.append((_RUNTIME_SHORT.get(name, name), value))
    # Options that only the running script knows may stand where the image seems to.
    if not rest or (outline(rest[0]) == "$" and any(_is_surely_an_image(word) for word in rest[1:3])):
        return False
    launch.action, launch.image = action, rest.pop(0)
    return bool(rest) or action != "exec"


def _is_surely_an_image(word: Word) -> bool:
    return bool(re.search(r"(?i)\.(sif|simg)$|^docker://|^--(nv|bind)$", outline(word)))

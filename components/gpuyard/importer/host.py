"""Reads the commands that precede a script's work. Variables and modules become keys, and the rest is kept."""

import re
from dataclasses import dataclass
from typing import Literal

from gpuyard import shell
from gpuyard.importer import modules, words
from gpuyard.importer.draft import Draft
from gpuyard.importer.scope import Assignment, Scope, assignments, folder_of, names_in, set_by
from gpuyard.importer.syntax import Statement
from gpuyard.importer.words import Word

# The runtime keeps these out of the container, or they are meant for it or for the launcher.
_HOST_ONLY = re.compile(r"PATH|LD_LIBRARY_PATH|HOME|(SINGULARITY|APPTAINER|SLURM|SRUN)_\w+")
_FOR_THE_CONTAINER = re.compile(rf"(?:SINGULARITY|APPTAINER)ENV_(?!(?:PRE|AP)PEND_PATH)({shell.NAME})")
_READ_NO_VARIABLES = ("echo", "printf", "mkdir", "date", "hostname", "pwd", "ls", "cp", "mv", "rm", "cat", "sleep")


@dataclass
class Step:
    line: int
    text: str
    role: Literal["command", "context", "variable", "glue"]
    """`context`, such as `cd`, matters only if some other step is kept. `glue` is the importer's own."""
    name: str = ""


class HostSteps:
    def __init__(self, draft: Draft, scope: Scope, has_container: bool) -> None:
        self.draft, self.scope, self.has_container = draft, scope, has_container
        self.steps: list[Step] = []
        self.exported: dict[str, int] = {}
        self.assigned: dict[str, int] = {}
        self.teardown: list[str] = []
        self.stops_at_failure = self.exports_all = self.modules_are_in_setup = False

    def take(self, statement: Statement, index: int) -> None:
        line, text, first = statement.line, statement.text, statement.tokens[0].text
        if found := assignments(statement):
            for each in found:
                self.assign(each, line, index)
            return
        if modules.is_module_command(statement) and not self.modules_are_in_setup:
            if modules.place(statement, self.scope.known, self.draft):
                return
            # Their order matters, and keys come before `setup`.
            self.modules_are_in_setup = not re.match(r"\w+\s+(list|avail)", text)
        if first == "trap" and self.is_cleanup(statement):
            return
        is_option = bool(statement.words and re.fullmatch(r"set(\s+(-[euxva]*o\s+\w+|-[euxva]+))+", text))
        if is_option:
            self.stops_at_failure |= bool(re.search(r"-\w*e|errexit", text)) and not self.has_commands
            self.exports_all |= bool(re.search(r"-\w*a|allexport", text))
        self.assigned |= dict.fromkeys(set_by(statement), line)
        self.scope.learn(statement, index)
        is_followed = folder_of(statement) is not None and "PWD" in self.scope.known
        self.steps.append(Step(line, text, "context" if is_option or is_followed else "command"))

    @property
    def has_commands(self) -> bool:
        return any(step.role == "command" for step in self.steps)

    def assign(self, found: Assignment, line: int, index: int) -> None:
        if found.value and self.only_names_a_secret(found.name, found.value):
            return
        if found.value and found.name in words.variables(found.value) and found.name not in self.assigned:
            # It adds to a variable that the job was given, which is exported already.
            self.exported[found.name] = line
        if found.value is not None:
            self.scope.assign(found.name, found.value, index)
            self.assigned[found.name] = line
        if found.exported or self.exports_all or (not self.has_container and _HOST_ONLY.fullmatch(found.name)):
            self.exported[found.name] = line
        self.steps.append(Step(line, found.text, "variable", found.name))

    def export(self, name: str, value: Word, line: int, index: int) -> None:
        self.assign(Assignment(name, value, True, words.as_export(name, value)), line, index)

    def only_names_a_secret(self, name: str, value: Word) -> bool:
        name = inside[1] if (inside := _FOR_THE_CONTAINER.fullmatch(name)) else name
        is_only_itself = words.outline(value) == "$" and words.variables(value) == {name}
        return is_only_itself and name in self.draft.keys.get("secrets", ())

    def is_cleanup(self, statement: Statement) -> bool:
        """In `setup`, a trap on EXIT or TERM would replace gpuyard's own."""
        given = statement.words or []
        signals = {words.outline(word).upper().removeprefix("SIG") for word in given[2:]}
        if not signals & {"EXIT", "0", "TERM", "15"}:
            return False
        if (action := words.as_source(given[1])) not in ("", "-"):
            self.teardown.append(action)
        self.draft.note(statement.line, "gpuyard has its own trap, so this one's command goes to `teardown`.")
        return True

    def key_for(self, name: str) -> tuple[str, Word] | None:
        """Returns the variable's name and value for `env`, or None if it can't go there."""
        value = self.scope.known.get(name)
        # To Pulumi, a mapping with the one key `secure` is a secret.
        if value is None or words.as_value(value) is None or name == "secure":
            return None
        if inside := _FOR_THE_CONTAINER.fullmatch(name):
            return inside[1], value
        return None if self.has_container and _HOST_ONLY.fullmatch(name) else (name, value)

    def place_variables(self, needed: set[str], used_by_script: set[str]) -> list[Step]:
        """Fills in `env` and returns the steps that must stay. `needed` has the variables that other keys use."""
        wanted = [name for name in self.assigned if name in self.exported or name in needed]
        keyed = {name: key for name in sorted(wanted, key=self.assigned.__getitem__) if (key := self.key_for(name))}
        inherited = {other for _, value in keyed.values() for other in words.variables(value)}
        unexported = (needed | inherited) & self.assigned.keys() - keyed.keys() - self.exported.keys()
        kept = self.kept_steps(set(keyed), unexported | names_in("\n".join(self.teardown)), used_by_script)
        for name, (name_inside, value) in keyed.items():
            # A variable that adds to itself would do so twice if it were in both `env` and `setup`.
            if name in words.variables(value) and any(step.name == name for step in kept):
                unexported |= {name} - self.exported.keys()
            else:
                self.put_in_env(name_inside, value, self.assigned[name])
        return kept + [Step(0, f"export {' '.join(sorted(unexported))}", "glue")] * bool(unexported)

    def put_in_env(self, name: str, word: Word, line: int) -> None:
        value = str(words.as_value(word))
        if name.endswith("PATH") and re.search(r"(^|:)~/", value):
            value = re.sub(r"(^|:)~/", r"\1${HOME}/", value)
            self.draft.note(line, f"Nothing expands a quoted `~`, so in {name} it is corrected to ${{HOME}}.")
        if self.draft.site.env.get(name) != value:
            self.draft.put("env", name, value, line)

    def kept_steps(self, keyed: set[str], named_later: set[str], used_by_script: set[str]) -> list[Step]:
        """Goes through the steps backwards, since a step is kept for the sake of later ones."""
        kept: list[Step] = []
        named_later = set(named_later)
        is_read = any(text.split()[:1] and text.split()[0] not in _READ_NO_VARIABLES for text in self.teardown)
        for step in reversed(self.steps):
            if step.role == "variable":
                is_exported = step.name in self.exported or bool(_HOST_ONLY.fullmatch(step.name))
                stays = is_exported and (step.name not in keyed or is_read)
                runs_a_command = "$(" in step.text or "`" in step.text
                keep = stays or step.name in named_later or (runs_a_command and step.name not in self.scope.known)
                if not (keep or step.name in keyed or step.name in used_by_script):
                    self.draft.note(step.line, f"Nothing uses {step.name}, so it is left out.")
            else:
                keep = step.role != "context" or bool(kept or self.teardown)
                is_read |= step.role == "command" and step.text.split(" ")[0] not in _READ_NO_VARIABLES
            if keep:
                kept.append(step)
                named_later |= names_in(step.text)
        return kept[::-1]

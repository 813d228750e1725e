"""Tracks the values of a script's variables from statement to statement, as far as its text shows them."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from gpuyard import shell
from gpuyard.importer import words
from gpuyard.importer.syntax import Statement
from gpuyard.importer.words import Word

_SETS = re.compile(
    rf"(?<![\w$-])({shell.NAME})(?:\[[^\]\n]{{0,200}}+\])?\+?=|\$\{{({shell.NAME}):?="
    r"|\b(?:for|read|unset|mapfile)\s([\w -]+)"
)
_CHANGES_FOLDER = re.compile(r"(?<![\w./-])(cd|pushd|popd)(?![\w./-])")
_LARGEST_VALUE = 8192


class Assignment(NamedTuple):
    name: str
    value: Word | None
    """This is None for a bare `export NAME`."""
    exported: bool
    text: str


def names_in(text: str) -> set[str]:
    return set(re.findall(shell.NAME, text))


def set_by(statement: Statement) -> set[str]:
    """Returns the names of all the variables that the statement may set."""
    if found := assignments(statement):
        return {each.name for each in found if each.value is not None}
    return {name for groups in _SETS.findall(statement.text) for name in " ".join(groups).split()}


def assignments(statement: Statement) -> list[Assignment]:
    """Returns none unless the statement consists only of assignments."""
    tokens = statement.tokens if statement.words else ()
    exported = bool(tokens) and tokens[0].text == "export"
    found = []
    for token in tokens[exported:]:
        text = "export " * exported + token.text
        if start := re.match(rf"({shell.NAME})(\+?)=", token.text):
            earlier = (words.Part("variable", start[1], True),) if start[2] else ()
            found.append(Assignment(start[1], (*earlier, *words.split(token.word, "=", 1)[1]), exported, text))
        elif exported and re.fullmatch(shell.NAME, token.text):
            found.append(Assignment(token.text, None, True, text))
        else:
            return []
    return found


def folder_of(statement: Statement) -> Word | None:
    """Returns the target of a plain `cd`, or None for any other statement."""
    texts = [token.text for token in statement.tokens]
    if texts == ["cd"]:
        return (words.HOME,)
    is_plain = texts[0] == "cd" and texts[2:4] in ([], ["||", "exit"]) and len(texts) < 6
    if is_plain and statement.tokens[1].kind == "word" and not re.search(r"^-|[*?]", texts[1]):
        return statement.tokens[1].word
    return None


def _size(word: Word) -> int:
    return sum(len(part.text) + 32 for part in word)


class Scope:
    """`known` has PWD for as long as the script's folder is known."""

    def __init__(self, script: Sequence[Statement], known: dict[str, Word]) -> None:
        self.known = dict(known)
        self.last_set = {name: index for index, statement in enumerate(script) for name in set_by(statement)}

    def value(self, word: Word, index: int, own_name: str = "") -> Word | None:
        """Returns None if the value needs a shell, or a variable that changes further down."""
        # Variables that repeat each other would grow without end.
        if sum(_size(self.known.get(part.text, ())) for part in word if part.kind == "variable") > _LARGEST_VALUE:
            return None
        value = words.substituted(word, self.known)
        unknown = words.variables(value) - {own_name}
        changes = "PWD" in unknown or any(self.last_set.get(name, -1) > index for name in unknown)
        return None if changes or words.has_code(value) else value

    def assign(self, name: str, word: Word, index: int) -> None:
        if (value := self.value(word, index, name)) is None:
            self.known.pop(name, None)
        else:
            self.known[name] = value

    def learn(self, statement: Statement, index: int) -> None:
        if found := assignments(statement):
            for name, word, _, _ in found:
                if word is not None:
                    self.assign(name, word, index)
        elif (folder := folder_of(statement)) is not None:
            value = self.value(folder, index)
            is_relative = value is not None and not words.outline(value).startswith(("/", "$"))
            here = self.known.pop("PWD", None)
            if value is not None and (not is_relative or 0 < _size(here or ()) <= _LARGEST_VALUE):
                self.known["PWD"] = words.below(here or (), value)
        else:
            for name in set_by(statement) | ({"PWD"} if _CHANGES_FOLDER.search(statement.text) else set()):
                self.known.pop(name, None)

"""Shell words: what is known of them without running anything, and how a stack file writes them."""

import re
import shlex
from collections.abc import Mapping
from itertools import groupby
from typing import Literal, NamedTuple

from gpuyard import shell


class Part(NamedTuple):
    kind: Literal["text", "variable", "code"]
    """`code` is what only a shell can work out, such as `$(date)` or `${A:-1}`."""
    text: str
    quoted: bool = False


Word = tuple[Part, ...]
Known = Mapping[str, Word]
HOME = Part("variable", "HOME", True)


def plain(text: str) -> Word:
    return (Part("text", text, True),)


def literal(word: Word) -> str | None:
    return "".join(part.text for part in word) if all(part.kind == "text" for part in word) else None


def outline(word: Word) -> str:
    """Returns the word's text for matching, with `$` in place of each variable and each piece of code."""
    return "".join(part.text if part.kind == "text" else "$" for part in word)


def variables(word: Word) -> set[str]:
    return {part.text for part in word if part.kind == "variable"}


def has_code(word: Word) -> bool:
    return any(part.kind == "code" for part in word)


def substituted(word: Word, known: Known) -> Word:
    """Fills in known variables as the shell does in an assignment, where nothing is split."""
    values = (known.get(part.text, (part,)) if part.kind == "variable" else (part,) for part in word)
    return tuple(part._replace(quoted=True) for value in values for part in value)


def fields(word: Word, known: Known) -> list[Word]:
    """Fills in known variables as the shell does in a command, where an unquoted one is split at its spaces."""
    found: list[list[Part]] = [[]]
    for part in word:
        if part.kind != "variable" or part.text not in known:
            found[-1].append(part)
            continue
        for inner in known[part.text] or plain("") * part.quoted:
            if part.quoted or inner.kind != "text":
                found[-1].append(inner._replace(quoted=part.quoted or inner == HOME))
                continue
            for index, piece in enumerate(re.split(r"[ \t\n]+", inner.text)):
                found += [[]] * bool(index)
                # Only a glob is still special in what a variable held.
                found[-1] += [Part("text", piece, not re.fullmatch(r"[\w./*?-]+", piece))] * bool(piece)
    return [tuple(parts) for parts in found if parts]


def split(word: Word, separator: str, most: int = -1) -> list[Word]:
    pieces: list[list[Part]] = [[]]
    for part in word:
        left = most - len(pieces) + 1 if most >= 0 else -1
        for index, text in enumerate(part.text.split(separator, left) if part.kind == "text" else [part.text]):
            pieces += [[]] * bool(index)
            pieces[-1] += [part._replace(text=text)] * bool(text)
    return list(map(tuple, pieces))


def assignment(word: Word) -> tuple[str, Word] | None:
    name, *value = split(word, "=", 1)
    return (outline(name), value[0]) if value and re.fullmatch(shell.NAME, outline(name)) else None


def _spelled(parts: Word, in_quotes: bool) -> str:
    pieces = []
    for part, following in zip(parts, (*parts[1:], Part("text", "")), strict=True):
        if part.kind == "variable":
            pieces.append(f"${{{part.text}}}" if re.match(r"\w", outline((following,))) else f"${part.text}")
        else:
            escape = in_quotes and part.kind == "text"
            pieces.append(re.sub(r'([$`"\\])', r"\\\1", part.text) if escape else part.text)
    return "".join(pieces)


def _in_quotes(part: Part) -> bool:
    return part.quoted or (part.kind == "text" and "$" in part.text)


def as_shell(word: Word) -> str:
    runs = [(quoted, tuple(parts)) for quoted, parts in groupby(word, _in_quotes)]
    pieces = []
    for index, (quoted, parts) in enumerate(runs):
        text = literal(parts)
        if not quoted:
            pieces.append(_spelled(parts, False))
        elif text is None or (index and runs[index - 1][1][-1].kind == "variable"):
            pieces.append(f'"{_spelled(parts, True)}"')
        else:
            pieces.append(shlex.quote(text))
    return "".join(pieces) or "''"


def as_value(word: Word) -> str | None:
    """Returns the word as an `env` value, or None if no such value means the same."""
    runs = [(kind, [part.text for part in parts]) for kind, parts in groupby(word, lambda part: part.kind)]
    value = "".join(
        shell.as_value("".join(texts)) if kind == "text" else "".join(f"${{{name}}}" for name in texts)
        for kind, texts in runs
    )
    return value if not has_code(word) and shell.references(value) == variables(word) else None


def as_path(word: Word) -> str | None:
    """Returns the word as a path in a stack file, or None if no such path means the same."""
    if any(part.kind == "code" or re.search(r"[$\x00-\x1f\x7f]", part.text) for part in word):
        return None
    return re.sub(r"^\$HOME(?=/|$)", "~", _spelled(word, False))


def from_path(path: str) -> Word:
    parts = shell.path_parts(path)
    return tuple(
        Part("variable", p.name, True) if isinstance(p, shell.Variable) else Part("text", p, True) for p in parts
    )


def below(folder: Word, path: Word) -> Word:
    """A path that starts with a variable is taken to be a full one."""
    if outline(path).startswith(("/", "$")):
        return path
    if outline(path) in ("", ".", "./"):
        return folder
    first, *rest = path
    return (*folder, Part("text", "/" + first.text.removeprefix("./"), True), *rest)

"""The patterns of .containerignore and .dockerignore, which are not those of .gitignore."""

import posixpath
import re
from collections.abc import Iterable
from dataclasses import dataclass

_TOKEN = re.compile(r"\*\*/?|\[\^?(?:\\.|[^\]\\])+\]|\\.|.", re.DOTALL)


@dataclass(frozen=True)
class _Pattern:
    text: str
    expression: re.Pattern[str]
    is_exception: bool


def _translated(token: str, is_last: bool) -> str:
    if token.startswith("**"):
        return ".*" if is_last else "(?:.*/)?"
    if len(token) > 1:
        return token if token.startswith("[") else re.escape(token[1])
    return {"*": "[^/]*", "?": "[^/]"}.get(token, re.escape(token))


class IgnoreRules:
    """Patterns start at the context's root, cover all that is below a match, and the last match wins."""

    def __init__(self, lines: Iterable[str]) -> None:
        self._patterns = []
        for line in lines:
            text = line.strip().removeprefix("!").strip()
            if line.startswith("#") or not text:
                continue
            text = posixpath.normpath(text).lstrip("/")
            tokens = _TOKEN.findall(text)
            body = "".join(_translated(token, n == len(tokens)) for n, token in enumerate(tokens, 1))
            expression = re.compile(f"{body}(?:/.*)?", re.DOTALL)
            self._patterns.append(_Pattern(text, expression, line.strip().startswith("!")))

    def lines(self) -> list[str]:
        return [("!" if pattern.is_exception else "") + pattern.text for pattern in self._patterns]

    def ignores(self, path: str) -> bool:
        last = next((p for p in reversed(self._patterns) if p.expression.fullmatch(path)), None)
        return last is not None and not last.is_exception

    def may_keep_something_in(self, folder: str) -> bool:
        """Whether an ignored folder must be walked all the same."""
        for pattern in reversed(self._patterns):
            fixed_start = re.split(r"[*?\[\\]", pattern.text)[0]
            reaches_in = fixed_start.startswith(f"{folder}/") or f"{folder}/".startswith(fixed_start)
            if pattern.is_exception and reaches_in:
                return True
            if not pattern.is_exception and pattern.expression.fullmatch(folder):
                return False
        return False

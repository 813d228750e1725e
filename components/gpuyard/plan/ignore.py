"""The patterns of .containerignore and .dockerignore, which are not those of .gitignore."""

import posixpath
import re
from collections.abc import Iterable

_TOKEN = re.compile(r"\*\*/?|\[\^?+(?:\\.|[^\]\\]){1,100}+\]|\\.|.", re.DOTALL)
_RANGE = re.compile(r"\\?(.)(?:-\\?(.))?", re.DOTALL)
_IN_A_NAME, _FOLDERS, _ANYTHING = "[^/]*", "(?:.*/)?", ".*"
# A regular expression tries every way of sharing a path among its stars.
_MOST_STARS = 3


class _Pattern:
    def __init__(self, text: str, is_exception: bool) -> None:
        self.text, self.is_exception = text, is_exception
        tokens = _TOKEN.findall(text)
        self._steps = [_translated(token, n == len(tokens)) for n, token in enumerate(tokens, 1)]
        self._expression = re.compile(f"{''.join(self._steps)}(?:/.*)?", re.DOTALL)
        self._has_few_stars = sum(token.startswith("*") for token in tokens) <= _MOST_STARS

    def covers(self, path: str) -> bool:
        if self._has_few_stars:
            return bool(self._expression.fullmatch(path))
        reached = {0}
        for step in self._steps:
            if not (reached := _after(step, path, reached)):
                return False
        return any(path[place : place + 1] in ("", "/") for place in reached)


def _after(step: str, path: str, starts: set[int]) -> set[int]:
    """Returns the positions in the path at which the step can end."""
    if step == _IN_A_NAME:
        return {end for start in starts for end in range(start, f"{path}/".index("/", start) + 1)}
    if step in (_FOLDERS, _ANYTHING):
        return starts | {
            end for end in range(min(starts) + 1, len(path) + 1) if step == _ANYTHING or path[end - 1] == "/"
        }
    return {start + 1 for start in starts if re.fullmatch(step, path[start : start + 1], re.DOTALL)}


def _translated(token: str, is_last: bool) -> str:
    if token.startswith("**"):
        return _ANYTHING if is_last else _FOLDERS
    if token.startswith("[") and token[1:]:
        members = token[1:-1].removeprefix("^")
        ranges = (re.escape(first) + (last and f"-{re.escape(last)}") for first, last in _RANGE.findall(members))
        return f"[{'^' * (token[1] == '^')}{''.join(ranges)}]"
    return {"*": _IN_A_NAME, "?": "[^/]"}.get(token, re.escape(token[-1]))


class IgnoreRules:
    """Patterns start at the context's root, cover all that is below a match, and the last match wins."""

    def __init__(self, lines: Iterable[str]) -> None:
        self._patterns = []
        for line in lines:
            text = line.strip().removeprefix("!").strip()
            if line.startswith("#") or not text:
                continue
            self._patterns.append(_Pattern(posixpath.normpath(text).lstrip("/"), line.strip().startswith("!")))

    def lines(self) -> list[str]:
        return [("!" if pattern.is_exception else "") + pattern.text for pattern in self._patterns]

    def ignores(self, path: str) -> bool:
        last = next((p for p in reversed(self._patterns) if p.covers(path)), None)
        return last is not None and not last.is_exception

    def may_keep_something_in(self, folder: str) -> bool:
        """Whether an ignored folder must be walked all the same."""
        for pattern in reversed(self._patterns):
            fixed_start = re.split(r"[*?\[\\]", pattern.text)[0]
            reaches_in = fixed_start.startswith(f"{folder}/") or f"{folder}/".startswith(fixed_start)
            if pattern.is_exception and reaches_in:
                return True
            if not pattern.is_exception and pattern.covers(folder):
                return False
        return False

"""Putting users' text into POSIX shell so that it stays text."""

import re
import shlex
from collections.abc import Iterable, Iterator, Mapping
from graphlib import TopologicalSorter
from typing import NamedTuple

NAME = r"[A-Za-z_][A-Za-z0-9_]*"
PLACEHOLDER = re.compile(r"<[A-Za-z][\w./@ -]{0,200}\w>")
FULL_PATH_STARTS = ("/", "~", "$")
_IN_VALUE = re.compile(rf"\$(?P<escaped>\$\{{{NAME}\}})|\$\{{(?P<braced>{NAME})\}}")
_IN_PATH = re.compile(rf"\$\{{(?P<braced>{NAME})\}}|\$(?P<bare>{NAME})")

# Runs the script that follows it with bash where the image has it, stopping at the first failure.
RUN_SCRIPT = ("/bin/sh", "-c", 'exec "$(command -v bash || echo sh)" -ec "$@"', "sh")
# A login file may end in `exec tcsh`, which would replace the shell, so `exec` does nothing while they are read.
READ_LOGIN_FILES = (
    "exec() { :; }; [ ! -r /etc/profile ] || . /etc/profile </dev/null\n"
    'for _f in ~/.{bash_profile,bash_login,profile}; do [ ! -r "$_f" ] || { . "$_f" </dev/null; break; }; done\n'
    "unset -f exec"
)
LOGIN_SHELL = "bash --noprofile -l"
"""It counts as a login shell, and leaves the reading of its files to READ_LOGIN_FILES."""
BECOME_A_LOGIN_SHELL = (
    f'shopt -q login_shell || gpuyard_must_log_in=yes exec {LOGIN_SHELL} "$0" "$@"\n'
    f'if [ -n "${{gpuyard_must_log_in:-}}" ]; then unset gpuyard_must_log_in; {READ_LOGIN_FILES}; fi'
)
"""A bash script has this in place of `#!/bin/bash -l`."""


class Variable(NamedTuple):
    name: str


def quote(text: str) -> str:
    # Schedulers refuse a script that holds a carriage return, even between quotes.
    return "\"$(printf '\\r')\"".join(map(shlex.quote, text.split("\r")))


def join(words: Iterable[str]) -> str:
    return " ".join(map(quote, words))


def _split(pattern: re.Pattern[str], text: str) -> Iterator[str | Variable]:
    position = 0
    for match in pattern.finditer(text):
        if match.start() > position:
            yield text[position : match.start()]
        assert match.lastgroup
        found = match[match.lastgroup]
        yield found if match.lastgroup == "escaped" else Variable(found)
        position = match.end()
    if text[position:] or not text:
        yield text[position:]


def value_parts(text: str) -> list[str | Variable]:
    """An `env` value: `${NAME}` is a variable, `$${NAME}` is that text, and all else is text."""
    return list(_split(_IN_VALUE, text))


def as_value(text: str) -> str:
    """The `env` value in which nothing of this text expands."""
    return re.sub(rf"\$\{{{NAME}\}}", r"$\g<0>", text)


def references(text: str) -> set[str]:
    return {name for _, name in _IN_VALUE.findall(text) if name}


def value(text: str) -> str:
    return "".join(f'"${{{p.name}}}"' if isinstance(p, Variable) else quote(p) for p in value_parts(text))


def path_parts(text: str) -> list[str | Variable]:
    """A path: a leading `~`, `$NAME` and `${NAME}` are variables."""
    return list(_split(_IN_PATH, re.sub(r"^~(?=/|$)", "${HOME}", text)))


def path(text: str) -> str:
    """One double-quoted word. An unset variable stops the script: `$SCRATCH/x` must never be `/x`."""
    pieces = (
        f"${{{part.name}:?}}" if isinstance(part, Variable) else re.sub(r'([$`"\\])', r"\\\1", part)
        for part in path_parts(text)
    )
    return f'"{"".join(pieces)}"'


def in_export_order(env: Mapping[str, str]) -> list[str]:
    """Names after those that they refer to. The file's order can't serve, since Pulumi sorts keys."""
    needs = {name: sorted(other for other in references(env[name]) - {name} if other in env) for name in sorted(env)}
    return list(TopologicalSorter(needs).static_order())


def exports(env: Mapping[str, str]) -> list[str]:
    return [f"export {name}={value(env[name])}" for name in in_export_order(env)]


def read_into(text: str, variable: str) -> str:
    """Bash that puts the text into a variable, readably: a here-document that expands nothing."""
    label = "END"
    while label in text.splitlines():
        label += "_"
    body = text.rstrip("\n")
    return f"IFS= read -rd '' {variable} <<'{label}' || true\n{body}\n{label}"


def with_braces(text: str) -> str:
    """An `env` value with `$NAME` and a leading `~` rewritten so that they do expand."""
    return re.sub(rf"\$({NAME})", r"${\1}", re.sub(r"^~(?=/|$)", "${HOME}", text))

"""Removes secrets from a script before anything else reads it, so that nothing can print one."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from gpuyard import shell
from gpuyard.importer.draft import JobDraft, unused_name
from gpuyard.plan.variables import sounds_secret
from gpuyard.rules.hygiene import HUGGING_FACE_TOKEN, OTHER_TOKENS
from gpuyard.shell import PLACEHOLDER
from gpuyard.shell_syntax.statements import single_quoted
from gpuyard.spec.stack import command_to_set

_VALUE = (
    r"""(?:'(?P<single>[^'\n]+)'|\\?"(?P<double>(?:[^"\n$`\\]|\\[^"\n])+)\\?"|(?P<bare>(?:[^\s'"$`;&|()\\]|\\\S)+))"""
)
_NAME = re.compile(rf"(?<![\w.-])({shell.NAME})=")
_ASSIGNED = re.compile(rf"(?P<name>{shell.NAME})={_VALUE}")
_DEFAULT = re.compile(rf"""\$\{{(?P<name>{shell.NAME}):?[-=]["']?(?P<bare>[^}}$"'\n]+)""")
_OPTION = re.compile(
    r"(?<!\S)(?:--?(?![\w-]*(?:eos|bos|pad|unk|sep|cls|mask|max|min|per|stop|no)[_-]token)[\w.-]*?"
    r"|(?=[\w-]+\.[\w.-]+=)[\w.-]*?)(?P<name>token|passw(?:or)?d|secret|(?:api|access|secret)[_-]?key)"
    rf"(?:=|[ \t]+(?![-#<>])){_VALUE}",
    re.I,
)
_BY_FORM = {
    "PRIVATE_KEY": r"(?P<bare>-----BEGIN [A-Z ]*PRIVATE KEY(?s:.*?)(?:-----END [A-Z ]*-----|\Z))",
    "PASSWORD": r"://[^/\s:@]+:(?P<bare>[^/\s@$]+)@",
    "WANDB_API_KEY": r"wandb login\s+(?:--\S+\s+)*['\"]?(?P<bare>[\w-]{20,})",
    "HF_TOKEN": rf"(?<![\w-])(?P<bare>{HUGGING_FACE_TOKEN})",
    "TOKEN": rf"(?<![\w-])(?:Bearer (?=[\w.-]{{16}})(?P<double>[\w.=-]+)|(?P<bare>{OTHER_TOKENS}))",
}
_NOT_SECRET = re.compile(r"(?i)true|false|yes|no|none|\d{1,3}|(~|\.{0,2})/[\w./-]*")
# A shorter value may be elsewhere in the script by chance.
_DISTINCTIVE = 8


class _Found(NamedTuple):
    start: int
    end: int
    name: str


def _found(text: str) -> Iterator[_Found]:
    assigned = (_ASSIGNED.match(text, name.start()) for name in _NAME.finditer(text) if sounds_secret(name[1]))
    named = [(match["name"], match) for match in (*assigned, *_DEFAULT.finditer(text)) if match]
    matches = [(re.sub("^(SINGULARITY|APPTAINER)ENV_(?=[A-Za-z])", "", n), m) for n, m in named if sounds_secret(n)]
    matches += [(match["name"].upper().replace("-", "_"), match) for match in _OPTION.finditer(text)]
    matches += [(name, match) for name, form in _BY_FORM.items() for match in re.finditer(form, text)]
    for name, match in matches:
        group = next(group for group in ("single", "double", "bare") if match.groupdict().get(group))
        start, value = match.start(group), match[group]
        if group == "bare":
            # In a list of variables, it ends where the next one starts.
            value = re.split(rf",(?={shell.NAME}=)", value)[0]
        if value and not _NOT_SECRET.fullmatch(value) and not PLACEHOLDER.match(text, start):
            yield _Found(start, start + len(value), name)


def without_secrets(text: str, draft: JobDraft, names: dict[str, str]) -> str:
    """Replaces each secret with a variable. `names` maps values to their variables, across all scripts."""
    found = list(_found(text))
    for value, name in {text[start:end]: name for start, end, name in reversed(found)}.items():
        if len(value) >= _DISTINCTIVE:
            found += [_Found(*again.span(), name) for again in re.finditer(re.escape(value), text)]
    quoted, pieces, done = single_quoted(text), [], 0
    for start, end, wanted in sorted(found, key=lambda secret: (secret.start, -secret.end)):
        if start < done:
            continue
        line, value = text.count("\n", 0, start) + 1, text[start:end]
        if value not in names:
            names[value] = unused_name(wanted, names.values(), "_")
        name = names[value]
        # Continuations keep the line numbers below.
        variable = f"${{{name}}}" + "\\\n" * value.count("\n")
        pieces += [text[done:start], f"'\"{variable}\"'" if any(start in span for span in quoted) else variable]
        done = end
        if not re.match(r"\s*#(?!SBATCH|PBS)", text[text.rfind("\n", 0, start) + 1 : start]):
            draft.add("secrets", name, line)
            fix = f"Run {command_to_set(name)}."
            draft.note(line, f"This holds a secret, which is left out and listed under `secrets` as {name}. {fix}")
    return "".join([*pieces, text[done:]])

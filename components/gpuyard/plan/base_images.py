"""Finds the base of a declared image. In a build with several stages, that is the base of the last."""

import re
from collections.abc import Iterator, Mapping

from gpuyard.findings import GpuyardError
from gpuyard.plan.build_inputs import context_of, local_path
from gpuyard.plan.model import Recipe
from gpuyard.spec.images import Reference
from gpuyard.spec.text_file import read_text

_HERE_DOCUMENT = re.compile(r"""<<-?["']?(\w+)""")
_VARIABLE = re.compile(r"\$(?:(?P<bare>\w+)|\{(?P<name>\w+)(?::?(?P<sign>[-+])(?P<other>[^{}]*))?\})")
_ARGUMENT = re.compile(r"""(\w+)(?:=("[^"]*"|'[^']*'|\S*))?""")
_LONGEST_NAME = 1000


def base_of(recipe: Recipe) -> str | None:
    spec = recipe.spec
    try:
        if spec.definition:
            return _base_in_definition(read_text(local_path(recipe.root, spec.definition), as_it_is=True))
        if spec.base:
            return spec.base
        return _base_in_dockerfile(read_text(context_of(spec, recipe.root).dockerfile, as_it_is=True), spec.build_args)
    except (GpuyardError, OSError):
        # A file that can't be read is reported with its image.
        return None


def full_reference(reference: Reference) -> str:
    """Keeps the tag even beside a digest, since the tag tells what is in the image."""
    digest = f"@{reference.digest}" if reference.digest else ""
    return f"{reference.repository}:{reference.tag}{digest}" if reference.tag else str(reference)


def _reference(text: str) -> str | None:
    reference = Reference.parse(text)
    return full_reference(reference) if reference and text != "scratch" else None


def _base_in_definition(text: str) -> str | None:
    header = ["", *re.split(r"(?im)^[ \t]*(?=bootstrap:)", text)][-1].partition("%")[0]
    keys = {key.lower(): value for key, value in re.findall(r"(?m)^[ \t]*(\w+):[ \t]*(\S+)", header)}
    agent, name = keys.get("bootstrap", "").lower(), keys.get("from", "")
    if agent == "localimage" and name:
        return name if name.startswith(("/", ".")) else f"./{name}"
    parts = (keys.get("registry"), keys.get("namespace"), name)
    return _reference("/".join(filter(None, parts))) if agent == "docker" and name else None


def _base_in_dockerfile(text: str, build_args: Mapping[str, str]) -> str | None:
    text = re.sub(r"(?m)^[ \t]*#.*\n", "", text.replace("\r\n", "\n"))
    text = "\n".join(_outside_here_documents(re.sub(r"\\[ \t]*\n", "", text).split("\n")))
    values: dict[str, str] = {}
    stages: dict[str, str] = {}
    base: str | None = None
    for instruction, rest in re.findall(r"(?im)^[ \t]*(ARG|FROM)[ \t]+(.*)", text):
        if instruction.upper() == "FROM":
            name, *alias = [word for word in rest.split() if not word.startswith("--")] or [""]
            name = _expanded(name, values)
            base = stages.get(name.lower(), name)
            stages |= {word.lower(): base for word in alias[1:]}
        elif base is None:
            # A FROM sees only the arguments that stand before the first.
            for name, default in _ARGUMENT.findall(rest):
                values[name] = build_args.get(name, _expanded(default, values))
    return _reference(base) if base else None


def _outside_here_documents(lines: list[str]) -> Iterator[str]:
    last_place = {line.lstrip("\t"): number for number, line in enumerate(lines)}
    label = None
    for number, line in enumerate(lines):
        if label:
            label = None if line.lstrip("\t") == label else label
            continue
        opened = (found for found in _HERE_DOCUMENT.finditer(line) if last_place.get(found[1], 0) > number)
        found = next(opened, None)
        label = found[1] if found else None
        yield line[: found.start()] if found else line


def _expanded(word: str, values: Mapping[str, str]) -> str:
    """A variable with no value is left as it is, since the builder may have one. The base is then unknown."""

    def value(match: re.Match[str]) -> str:
        known = values.get(match["bare"] or match["name"])
        if match["sign"] == "+":
            return match["other"] if known else ""
        return known or match["other"] or (match[0] if known is None else "")

    # Arguments that repeat each other would grow without end.
    return _VARIABLE.sub(value, word.strip("\"'")[:_LONGEST_NAME])[:_LONGEST_NAME]

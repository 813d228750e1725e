"""The text of a new project's files."""

import json
import re

import jinja2
import yaml


def scalar(text: str) -> str:
    """Returns the text as a YAML scalar, quoted unless every YAML reader would leave it as it is."""
    is_plain = re.fullmatch(r"[A-Za-z/~$][\w@./:~$+-]*(?<!:)", text, re.ASCII) and yaml.safe_load(text) == text
    return text if is_plain else json.dumps(text, ensure_ascii=False)


_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("gpuyard.start"),
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    keep_trailing_newline=True,
)
_TEMPLATES.filters["scalar"] = scalar


def render(template: str, **values: object) -> str:
    return _TEMPLATES.get_template(f"{template}.j2").render(values)

"""This runs in the job's own Python, which may be an old one. It finds modules and never imports them."""

import ast
import re
import sys
from importlib.machinery import PathFinder
from importlib.util import find_spec
from pathlib import Path


def fact(key: str, value: object) -> None:
    print(f"\ngpuyard-fact {key} {value}")


def torch_build() -> str:
    spec = find_spec("torch")
    text = Path(str(spec and spec.origin)).with_name("version.py").read_text()
    return " ".join(map(" ".join, re.findall(r"""(?m)^(cuda|hip|xpu)\b.*= *['"]([\d.]+)""", text))) or "cpu"


def missing_in(path: Path) -> "list[str]":
    """A program that lies on the cluster can't be read from the user's machine."""
    source = path.read_bytes()
    missing: "list[str]" = []  # noqa: UP037 - Python 3.6 may run this.
    for node in () if b"sys.path" in source else ast.parse(source).body:
        names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
        names += [str(node.module)] if isinstance(node, ast.ImportFrom) and not node.level else []
        for name in (name.partition(".")[0] for name in names):
            if PathFinder.find_spec(name, [str(path.resolve().parent)]):
                return missing
            missing += [] if name in sys.modules or find_spec(name) else [name]
    return missing


if __name__ == "__main__":
    key, program, *modules = sys.argv[1:]
    fact(f"{key}.minor", sys.version_info[1])
    fact(f"{key}.missing", " ".join(name for name in modules if name not in sys.modules and not find_spec(name)))
    if program:
        fact(f"{key}.missing_there", " ".join(missing_in(Path(program))))
    fact(f"{key}.torch", torch_build())

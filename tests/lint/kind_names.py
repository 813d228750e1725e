"""Fails on a comparison with a kind's or a runtime's name outside its own folder and the registry."""

import ast
import sys
from collections import Counter, defaultdict
from pathlib import Path

from gpuyard import kinds

# These are also an address and a key, so they count only where the other side of the comparison is a kind.
_EVERYDAY_WORDS = {"local", "ssh"}
_MATCHING_METHODS = {"startswith", "endswith", "get", "pop", "__eq__", "match", "fullmatch", "search"}


def own_folders():
    """For each name, the folders of the classes that the registry lists for it alone."""
    paths = {name: [path for path in entry if path] for name, entry in kinds.KINDS.items()}
    users = Counter(path for each in paths.values() for path in each)
    folders = defaultdict(set)
    for name, each in paths.items():
        folders[name] = {kinds.folder_of(path) for path in each if users[path] == 1}
    for name, entry in kinds.RUNTIMES.items():
        folders[name].add(kinds.folder_of(entry.runtime))
    return {name: own for name, own in folders.items() if name not in _EVERYDAY_WORDS}


def _compared(tree):
    """Yields each expression that something is compared with, or looked up by."""
    for node in ast.walk(tree):
        match node:
            case ast.Compare():
                yield from (node.left, *node.comparators)
            case ast.MatchValue():
                yield node.value
            case ast.Dict():
                yield from filter(None, node.keys)
            case ast.Set():
                yield node
            case ast.Subscript():
                yield node.slice
            case ast.Call(func=ast.Attribute(attr=method)) if method in _MATCHING_METHODS:
                yield from node.args[:1]


def _constants(node, assigned):
    match node:
        case ast.Constant():
            yield node.value
        case ast.Tuple() | ast.List() | ast.Set():
            for item in node.elts:
                yield from _constants(item, assigned)
        case ast.Starred():
            yield from _constants(node.value, assigned)
        case ast.Name() if node.id in assigned:
            yield from _constants(assigned[node.id], {})


def comparisons_in(source, names):
    """The line and the name of each, also where the name is first given to a variable."""
    tree = ast.parse(source)
    assignments = (node for node in ast.walk(tree) if isinstance(node, ast.Assign | ast.AnnAssign))
    assigned = {
        target.id: node.value
        for node in assignments
        for target in getattr(node, "targets", None) or [node.target]
        if isinstance(target, ast.Name)
    }
    found = {(node.lineno, value) for node in _compared(tree) for value in _constants(node, assigned)}
    return sorted((line, value) for line, value in found if value in names)


def kind_comparisons_in(source):
    for node in ast.walk(ast.parse(source)):
        sides = (node.left, *node.comparators) if isinstance(node, ast.Compare) else ()
        if any(ast.unparse(side).endswith("kind") for side in sides):
            words = (value for side in sides for value in _constants(side, {}))
            yield from ((node.lineno, value) for value in words if value in _EVERYDAY_WORDS)


def faults():
    folders, registry = own_folders(), Path(kinds.__file__)
    for file in sorted(set(registry.parent.rglob("*.py")) - {registry}):
        foreign = {name for name, own in folders.items() if not any(map(file.is_relative_to, own))}
        for line, name in (*comparisons_in(file.read_text(), foreign), *kind_comparisons_in(file.read_text())):
            yield f"{file}:{line}: `{name}` is compared outside its own folder. Ask the cluster's model or an interface."


if __name__ == "__main__":
    sys.exit("\n".join(faults()) or 0)

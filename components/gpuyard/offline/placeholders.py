"""Finds the values that a template or `gpuyard import` left for the user to fill in."""

import re
from collections.abc import Iterator

from gpuyard import shell
from gpuyard.findings import Finding, Origin
from gpuyard.plan.model import Plan
from gpuyard.spec.base import STAND_IN, Model

_QUOTED_OR_COMMENT = re.compile(r"""'[^'\n]*'|"[^"\n]*"|(?<!\S)#(?![A-Z]+\s+-).*""")


def check(plan: Plan) -> Iterator[Finding]:
    for cluster in plan.stack.clusters.values():
        yield from _stand_ins(cluster.spec, cluster.origin, "ssh", "account")
    for workload in plan.workloads:
        yield from _stand_ins(workload.spec, workload.origin, "image", "account")
        for key in ("setup", "run", "teardown"):
            for _, word in _in_shell(getattr(workload.spec, key, None) or ""):
                yield _finding(workload.origin.at(key), word)
        if script := workload.script:
            yield from (_finding(script.origin.at(line), word) for line, word in _in_shell(script.text))


def _stand_ins(spec: Model, origin: Origin, *keys: str) -> Iterator[Finding]:
    for key in keys:
        if STAND_IN in (value := getattr(spec, key, None) or ""):
            yield _finding(origin.at(key), value)


def _in_shell(text: str) -> Iterator[tuple[int, str]]:
    for number, line in enumerate(text.split("\n"), 1) if "<" in text else ():
        yield from ((number, word) for word in shell.PLACEHOLDER.findall(without_quotes(line)))


def without_quotes(text: str) -> str:
    return _QUOTED_OR_COMMENT.sub("''", text)


def _finding(origin: Origin, word: str) -> Finding:
    return origin.warning("placeholder", f"`{word}` looks like a placeholder.", "Put your own value there.")

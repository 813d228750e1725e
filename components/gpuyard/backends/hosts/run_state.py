"""The state of a run, from the notes that its script leaves on each host."""

from collections.abc import Sequence
from dataclasses import dataclass

from gpuyard.backends.batch.run_state import Notes, Verdict
from gpuyard.execution.run import PARENT_FAILED, TIME_LIMIT, Run, failure_on


@dataclass(frozen=True)
class Node:
    host: str
    notes: Notes
    is_live: bool
    """Whether its script, or at least its container, is still there."""

    def words(self, event: str) -> list[str]:
        return next(iter(self.notes.of(event)), [])


def decide(name: str, nodes: Sequence[Node], all_answered: bool) -> Run:
    """`nodes` are those that have notes of it, in the cluster's order."""
    expected = next((words for node in nodes if (words := node.words("submitted"))), [node.host for node in nodes])
    missing = [host for host in expected if host not in (node.host for node in nodes)]
    state, reason, code = _live(nodes) or _ended(nodes, expected, missing, all_answered)
    started = any(node.notes.of("started") for node in nodes)
    return Run(name, nodes[0].notes.id, state, reason, code, expected[0] if started else None)


def _live(nodes: Sequence[Node]) -> Verdict | None:
    if not any(node.is_live for node in nodes):
        return None
    if any(node.notes.of("started") for node in nodes):
        return "running", nodes[0].notes.progress, None
    waits = [" ".join(node.words("waiting")) for node in nodes if not node.notes.of("reserved")]
    return "queued", next(filter(None, waits), None), None


def _ended(nodes: Sequence[Node], expected: list[str], missing: list[str], all_answered: bool) -> Verdict:
    # Status, points, the time in nanoseconds, and why the script stopped it, if it did.
    whole = ((words, node) for node in nodes for words in node.notes.of("exit") if words[2:])
    exits = sorted(whole, key=lambda e: int(e[0][2]))
    failures = [(words, node) for words, node in exits if int(words[0])]
    causes = {words[3]: words[4:] for words, _ in failures if words[3:]}
    gone = [node.host for node in nodes if not node.notes.of("ended")]
    progress = nodes[0].notes.progress
    if "cancelled" in causes or (any(node.notes.of("cancelled") for node in nodes) and (gone or progress)):
        return "cancelled", progress, None
    if "parent" in causes:
        return "cancelled", PARENT_FAILED, None
    if "time" in causes:
        return "failed", TIME_LIMIT, None
    for words, node in failures:
        if not words[3:]:
            has_rank = expected[1:] and node.host in expected
            several = failure_on(expected.index(node.host), node.host, int(words[0])) if has_rank else None
            return "failed", several or node.notes.progress, int(words[0])
    if gone:
        return "failed", f"its script on {gone[0]} is gone: was that host restarted?", None
    if causes.get("silent"):
        return "failed", f"a node can't reach {causes['silent'][0]}: check that host, its `address` and firewall", None
    if all(node.words("ended") == ["0"] for node in nodes):
        return "succeeded", None, 0
    return "unknown" if not all_answered else "failed", f"{(missing or ['another node'])[0]} gave no answer", None

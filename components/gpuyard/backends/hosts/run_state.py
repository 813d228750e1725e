"""The state of a run, from the notes that its script leaves on each host."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from gpuyard.execution.notes import Notes
from gpuyard.execution.run import PARENT_FAILED, TIME_LIMIT, Run, Verdict, failure_on, with_doubt

PAUSED = "paused"
"""This is the word in the `cancelled` note of a notebook that was stopped."""


@dataclass(frozen=True)
class NodeNotes:
    host: str
    notes: Notes
    is_live: bool
    """A node is live while its script, or at least its container, still runs."""

    def words(self, event: str) -> list[str]:
        return next(iter(self.notes.of(event)), [])


def decide(name: str, nodes: Sequence[NodeNotes], all_answered: bool) -> Run:
    """`nodes` are the hosts that have notes of the run, in the cluster's order."""
    expected = next((words for node in nodes if (words := node.words("submitted"))), [node.host for node in nodes])
    missing = [host for host in expected if host not in (node.host for node in nodes)]
    state, reason, code = _live(nodes) or _stopped(nodes) or _ended(nodes, expected, missing, all_answered)
    run = Run(name, nodes[0].notes.id, state, reason, code, expected[0] if _has_started(nodes) else None)
    elsewhere = next((node.words("doubt")[0] for node in nodes[1:] if node.words("doubt")), None)
    run = nodes[0].notes.with_facts(run)
    return run if nodes[0].words("doubt") else replace(run, reason=with_doubt(run, elsewhere))


def _has_started(nodes: Sequence[NodeNotes]) -> bool:
    return any(node.notes.of("started") or (node.is_live and not node.notes.of("launched")) for node in nodes)


def _live(nodes: Sequence[NodeNotes]) -> Verdict | None:
    if not any(node.is_live for node in nodes):
        return None
    if _has_started(nodes):
        return Verdict("running", nodes[0].notes.progress)
    waits = [" ".join(node.words("waiting")) for node in nodes if not node.notes.of("reserved")]
    return Verdict("queued", next(filter(None, waits), None))


def _stopped(nodes: Sequence[NodeNotes]) -> Verdict | None:
    if any(node.words("cancelled") == [PAUSED] for node in nodes):
        return Verdict("stopped")
    if any(node.notes.of("stopped") for node in nodes):
        return Verdict("stopped", "it was idle", 0)
    return None


def _ended(nodes: Sequence[NodeNotes], expected: list[str], missing: list[str], all_answered: bool) -> Verdict:
    # An exit note holds the status, the points, the time in nanoseconds, and any reason that the script had to stop it.
    whole = ((words, node) for node in nodes for words in node.notes.of("exit") if words[2:])
    exits = sorted(whole, key=lambda e: int(e[0][2]))
    failures = [(words, node) for words, node in exits if int(words[0])]
    causes = {words[3]: words[4:] for words, _ in failures if words[3:]}
    gone = [node.host for node in nodes if not node.notes.of("ended")]
    progress = nodes[0].notes.progress
    if "cancelled" in causes or (any(node.notes.of("cancelled") for node in nodes) and (gone or progress)):
        return Verdict("cancelled", progress)
    if "parent" in causes:
        return Verdict("cancelled", PARENT_FAILED)
    if "time" in causes:
        return Verdict("failed", TIME_LIMIT)
    for words, node in failures:
        if not words[3:]:
            has_rank = expected[1:] and node.host in expected
            several = failure_on(expected.index(node.host), node.host, int(words[0])) if has_rank else None
            return Verdict("failed", several or node.notes.progress, int(words[0]))
    if gone:
        return Verdict("failed", f"its script on {gone[0]} is gone: was that host restarted?")
    if causes.get("silent"):
        return Verdict(
            "failed", f"a node can't reach {causes['silent'][0]}: check that host, its `address` and firewall"
        )
    if all(node.words("ended") == ["0"] for node in nodes):
        return Verdict("succeeded", None, 0)
    return Verdict("unknown" if not all_answered else "failed", f"{(missing or ['another node'])[0]} gave no answer")

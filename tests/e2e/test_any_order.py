"""Two stacks share a folder, and anything happens to them in any order.

No stack touches the other's run, nothing is submitted twice, and no file of the user's is lost. What is live is told by
a lock that each run holds, and not by asking gpuyard.
"""

import contextlib
import io
import os
from itertools import count
from unittest import mock

import pytest
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from gpuyard.cli.main import application
from gpuyard.findings import GpuyardError
from gpuyard.remote.transport import Transport
from tests.support.hosts import own_folder
from tests.support.lab import eventually, run, ssh
from tests.support.project import Project

STACKS = st.sampled_from(["ann", "bob"])
HOLD = """mark=$WHO.$(date +%s%N); echo kept | tee "$mark" >"$OUTPUT_DIR/$mark"
exec flock "$TRUTH/$mark" sh -c 'while [ -d "$TRUTH" ]; do sleep 0.3; done'"""


@contextlib.contextmanager
def dropping(nth, is_heard):
    """The nth exchange with the cluster is cut: before the cluster hears it, or before its answer is back."""
    calls, real = count(), Transport.run

    def run_or_drop(self, *arguments, **options):
        if next(calls) != nth:
            return real(self, *arguments, **options)
        if is_heard:
            real(self, *arguments, **options)
        raise self.cut_off("")

    with mock.patch.object(Transport, "run", run_or_drop):
        yield


class TwoStacks(RuleBasedStateMachine):
    def __init__(self, top, there, cluster, on_the_cluster):
        super().__init__()
        self.there, self.cluster, self.sh = there, cluster | {"dir": f"{there}/yard"}, on_the_cluster
        self.projects = {who: Project(top / who, stack=who) for who in ("ann", "bob")}
        self.names, self.started = {"ann": "a", "bob": "b"}, {"ann": 0, "bob": 0}
        self.live = {"ann": {}, "bob": {}}
        """Each stack's live runs, by the name of their job."""
        self.sh(f"mkdir -p {there}/truth")

    def command(self, who, *words):
        """In this process, which is quicker. It returns what was printed, or None for a refusal."""
        project, printed = self.projects[who], io.StringIO()
        with contextlib.chdir(project.folder), contextlib.redirect_stdout(printed):
            try:
                status = application([words[0]])([*words, "-s", who], standalone_mode=False)
            except GpuyardError:
                return None
        return None if status else printed.getvalue()

    def converge(self, who):
        project = self.projects[who]
        job = {
            "code": "src",
            "run": HOLD,
            "time": "10m",
            "memory": "64MB",
            "env": {"WHO": who, "TRUTH": f"{self.there}/truth"},
        }
        project.declare(clusters={"c": self.cluster}, jobs={self.names[who]: job})
        done = project.pulumi("up", "--yes", "--skip-preview", check=False)
        assert not done.returncode or "It was left alone" in done.said, done.said

    @initialize()
    def both_are_at_work(self):
        for who, project in self.projects.items():
            project.write("src/version", "0")
            self.converge(who)
            self.submit(who, None, False)
        assert self.started == {"ann": 1, "bob": 1}

    @rule(who=STACKS)
    def edit_and_up(self, who):
        self.projects[who].write("src/version", os.urandom(4).hex())
        self.converge(who)

    @rule(who=STACKS)
    def rename(self, who):
        self.names[who] = {"a": "b", "b": "a"}[self.names[who]]
        self.converge(who)

    @rule(who=STACKS, cut=st.none() | st.integers(0, 4), is_heard=st.booleans())
    def submit(self, who, cut, is_heard):
        name = self.names[who]
        if name in self.live[who]:
            self.cancel(who)
        with dropping(cut, is_heard):
            printed = self.command(who, "submit", name)
        # A user who is told that it failed tries again.
        if printed := printed or self.command(who, "submit", name):
            self.live[who][name] = printed.strip()
            self.started[who] += 1

    @rule(who=STACKS)
    def cancel(self, who):
        was_live = self.live[who].pop(self.names[who], None)
        assert self.command(who, "cancel", self.names[who]) == (
            was_live and f"Cancelled {self.names[who]}@{was_live}.\n"
        )
        eventually(lambda: not any(state in (self.command(who, "status") or "") for state in ("running", "queued")))

    @rule(who=STACKS)
    def destroy(self, who):
        self.projects[who].destroy()

    @rule(who=STACKS)
    def clean(self, who):
        assert self.command(who, "clean") is not None

    @rule()
    def purge(self):
        """On hosts, ids then start again."""
        self.sh(f"cd {self.there}/yard && rm -rf .gpuyard records")

    @precondition(lambda self: self.cluster["kind"] == "slurm")
    @rule(who=STACKS)
    def an_old_run_has_the_id_of_the_others_live_one(self, who):
        for run_id in self.live["bob" if who == "ann" else "ann"].values():
            folder = f"{self.there}/yard/.gpuyard/runs/{self.names[who]}"
            self.sh(
                f'cd {folder} || exit 0; old=$(ls *@cancelled | head -1); [ -z "$old" ] || cp -n ${{old%@*}}@submitted {run_id}@submitted || true'
            )

    def truth(self):
        marks = self.sh(
            f"cd {self.there}/truth; for mark in $(ls); do flock -n $mark echo $mark ended || echo $mark live; done"
        )
        return dict(map(str.split, marks.splitlines()))

    @invariant()
    def just_the_runs_that_were_asked_for_are_live_and_their_files_are_there(self):
        def counts():
            own = {who: [state for mark, state in self.truth().items() if mark.startswith(who)] for who in self.live}
            return {who: (len(states), states.count("live")) for who, states in own.items()}

        expected = {who: (self.started[who], len(self.live[who])) for who in self.live}
        with contextlib.suppress(AssertionError):
            eventually(lambda: counts() == expected, 120)
        assert counts() == expected
        files = self.sh(f"cd {self.there}/yard; find . -name 'ann.*' -o -name 'bob.*' | sed 's,.*/,,'").split()
        assert sorted(files) == sorted([*self.truth()] * 2)

    def teardown(self):
        self.sh(f"rm -rf {self.there}/truth")


@pytest.mark.parametrize(("kind", "examples", "steps"), [("local", 3, 14), ("slurm", 2, 8)])
def test_any_order(kind, examples, steps, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    numbers = count()
    with own_folder() as shared:

        def machine():
            top = tmp_path / str(number := next(numbers))
            if kind == "local":
                return TwoStacks(top, top, {"kind": kind}, lambda script: run("bash", "-c", script).stdout)
            return TwoStacks(top, f"{shared}/{number}", {"kind": kind, "ssh": "gpuyard-lab"}, ssh)

        limits = {
            "max_examples": int(os.environ.get("EXAMPLES", examples)),
            "stateful_step_count": steps,
            "deadline": None,
        }
        seeded = {
            "derandomize": True,
            "database": None,
            "phases": [Phase.generate],
            "suppress_health_check": list(HealthCheck),
        }
        run_state_machine_as_test(machine, settings=settings(**limits, **seeded))

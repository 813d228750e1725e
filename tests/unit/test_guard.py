"""A failure before a `|` or an `&&` is never a silent success, and a job that rightly passed still passes."""

import os

import pytest

from gpuyard.execution import guard, in_container
from tests.support.lab import run

CRASH = "python3 crash.py"


@pytest.fixture(params=[["bash"], ["dash"], ["busybox", "sh"]], ids=lambda words: words[0])
def outcome(request, tmp_path):
    def of(text, prepared=guard.with_functions):
        env = os.environ | {"GPUYARD_LIVE": str(tmp_path)}
        (tmp_path / "crash.py").write_text("raise SystemExit(3)")
        (doubts := tmp_path / "doubts").write_text("")
        done = run(*request.param, "-ec", prepared(text), cwd=tmp_path, env=env, check=False)
        return done.returncode, done.stdout, doubts.read_text()

    return of


def test_failed_work_fails_the_run_and_is_named(outcome):
    for text in (
        f"{CRASH} | tee log",
        f"{CRASH} 2>&1 | tee -a log\necho after",
        f"A=1 {CRASH} | grep -v x | cat",
        f"for n in 1 2; do\n  {CRASH} \\\n | tee log\ndone",
        f"{CRASH} && echo next\necho after",
        f"mkdir -p a && {CRASH} | tee a/log && echo next\necho after",
    ):
        status, printed, doubts = outcome(text)
        assert (status, printed, CRASH in doubts, "failed with status 3" in doubts) == (3, "", True, True), text
    status, printed, doubts = outcome("cd /nowhere && echo there\necho after")
    assert (bool(status), printed, doubts.startswith("`cd /nowhere` failed")) == (True, "", True)


def test_what_rightly_passed_passes_with_the_same_output_and_no_word(outcome):
    for text, printed in {
        "yes | head -1": "y\n",
        "seq 1000000 | head -1": "1\n",
        "echo a >file; grep absent file | wc -l": "0\n",
        "[ -e absent ] && echo there\necho after": "after\n",
        f"{CRASH} | tee log || echo handled": "handled\n",
        f"if {CRASH} | cat; then echo as-before; fi": "as-before\n",
        f"{CRASH} && echo yes || echo no": "no\n",
        "echo 'a | b && c' # d | e": "a | b && c\n",
        "cat <<END | tr a b\na | a\nEND": "b | b\n",
        "case a in a | b) echo one | cat ;; esac": "one\n",
    }.items():
        assert outcome(text)[:2] == (0, printed), text
        assert CRASH in text or outcome(text)[2] == "", text


@pytest.mark.parametrize("text", ["ls absent | wc -l", f"{CRASH} | head -1", f"set +e\n{CRASH} | tee log"])
def test_what_may_be_either_keeps_its_state_and_is_named(outcome, text):
    status, _, doubts = outcome(text)
    assert (status, "failed with status" in doubts) == (0, True)


def test_a_script_that_stands_first_is_guarded_too(outcome, tmp_path):
    (tmp_path / "train.py").write_text("raise SystemExit(4)")

    def prepared(text):
        return guard.own_part("guard") + in_container.runnable(text, guard.guarded)

    assert outcome("train.py | tee log", prepared) == (4, "", "`train.py` failed with status 4\n")


def test_a_variable_that_nothing_sets_is_named(outcome, one_job):
    (job,) = one_job('env: {HF_HOME: "${NO_SUCH_SCRATCH}/hf", MINE: "${HOME}/a"}').jobs
    doubt = "NO_SUCH_SCRATCH is not set, and `env.HF_HOME` refers to it\n"
    assert outcome("\n".join(guard.preparation(job)), str) == (0, "", doubt)

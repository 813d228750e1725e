"""What a run's state is, from Slurm's own words and the script's notes."""

import pytest

from gpuyard.backends.batch.run_state import decide
from gpuyard.execution.notes import Notes
from gpuyard.schedulers.slurm.scheduler import Slurm

SUBMITTED = {"submitted": (1000, [])}


def ended(status, event="exit", points=1):
    return {event: (1010, [str(status), str(points)])}


@pytest.mark.parametrize(
    ("queue", "history", "notes", "expected"),
    [
        ("7|PENDING|PartitionTimeLimit|", "", {}, ("queued", None, "will never start")),
        ("7|PENDING|BeginTime|", "", ended(75), ("queued", None, "BeginTime")),
        ("7|COMPLETING|None|", "", ended(1), ("running", None, "COMPLETING")),
        ("7|COMPLETING|None|", "", ended(0), ("succeeded", 0, "")),
        ("7|PENDING|Resources|\n7|RUNNING|None|", "", ended(0, "exit.0", 3), ("running", None, "1 of 3")),
        ("", "7|COMPLETED|0:0", {}, ("succeeded", 0, "")),
        ("", "7|FAILED|3:0", {}, ("failed", 3, "")),
        ("", "7|FAILED|0:53", {}, ("failed", None, "log can't be written")),
        ("", "7|TIMEOUT|0:0", ended(143), ("failed", None, "time limit")),
        ("", "7|OUT_OF_MEMORY|0:125", ended(137), ("failed", 137, "OUT_OF_MEMORY")),
        ("", "7|CANCELLED by 42001|0:0", ended(143), ("cancelled", None, "")),
        ("7|CANCELLED|DependencyNeverSatisfied|", "", {}, ("cancelled", None, "it never ran")),
        ("", "7|CANCELLED|0:0|1000|Dependency|sbatch a.sh", {}, ("cancelled", None, "it never ran")),
        ("", "7_0|COMPLETED|0:0\n7_1|FAILED|2:0", {}, ("failed", 2, "")),
        ("", "", ended(0), ("succeeded", 0, "")),
        ("", "", ended(3), ("failed", 3, "")),
        ("", "", ended(143), ("failed", 143, "time limit")),
        ("", "", ended(0, "exit.0", 2), ("unknown", None, "forgotten")),
        ("", "", {"cancelled": (1010, [])}, ("cancelled", None, "")),
        ("", "", {"exit": (5, ["0", "1"])}, ("unknown", None, "forgotten")),
    ],
)
def test_states(queue, history, notes, expected):
    seen = [*Slurm().read_live(queue), *Slurm().read_history(history)]
    run = decide("train", Notes("7", SUBMITTED | notes), seen)
    assert (run.state, run.exit_code) == expected[:2]
    assert expected[2] in (run.reason or "")


def test_a_run_that_a_person_cancelled_while_it_waited_blames_no_parent():
    (entry,) = Slurm().read_history("7|CANCELLED by 42001|0:0|1000|Dependency|sbatch a|b.sh")
    assert (entry.state, entry.reason, entry.command) == ("cancelled", None, "sbatch a|b.sh")


def test_a_silent_scheduler_says_nothing_about_a_run_that_has_not_ended():
    assert decide("train", Notes("7", SUBMITTED), [], "down").state == "unknown"
    assert decide("train", Notes("7", SUBMITTED | ended(0)), [], "down").state == "succeeded"

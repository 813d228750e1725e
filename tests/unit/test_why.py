"""The signs of failure. The samples are written from the tools' own messages, and are not recordings."""

from pathlib import Path

import pytest

from gpuyard import explain
from gpuyard.execution.run import Run

SAMPLES = Path(__file__).with_name("failure_logs")


def explained(log, reason=None, **request):
    return explain.of_a_failure(Run("j", "1", "failed", reason), log, request)


def raised(error, prefix=""):
    lines = ("Traceback (most recent call last):", '  File "train.py", line 1, in <module>', error)
    return [f"{prefix}{line}\n" for line in lines]


@pytest.mark.parametrize("name", [sign.name for sign in explain.signs()])
def test_each_sign_is_found_in_its_sample(name):
    kind, _, said = (text := (SAMPLES / f"{name}.log").read_text()).strip().partition(": ")
    if kind == "waiting":
        found = explain.of_a_wait(Run("j", "1", "queued", said))
    else:
        found = explained("", said) if kind == "reason" else explained("epoch 1\n" * 100 + text)
    assert (found.sign, "{what" in found.cause + found.short + found.fix) == (name, False)


def test_the_first_rank_that_failed_is_the_cause_however_the_ranks_lines_are_mixed():
    lost = raised("torch.distributed.DistBackendError: NCCL error: remote process exited", "[rank0]: ")
    mixed = zip(lost, raised("KeyError: 'lr'", "[rank3]: "), raised("ValueError: later", "[rank1]: "), strict=True)
    found = explained("".join([*map("".join, mixed), *raised("errors.ChildFailedError:")]), gpus=4)
    assert (found.cause, {line[:7] for line in found.lines}) == ("Its program raised KeyError: 'lr'.", {"[rank3]"})


def test_an_error_that_the_program_survived_is_not_the_cause():
    survived = "".join(raised("RuntimeError: CUDA out of memory."))
    assert explained(survived + "".join(raised("KeyError: 1"))).sign == "exception"
    unknown = explained(survived + "\x1b[1m 1%\r100%\r\n" * 60)
    assert (unknown.sign, "doesn't know" in unknown.cause, unknown.lines[-1]) == (None, True, "100%")


def test_what_the_cluster_says_wins_and_a_value_follows():
    log = "".join(raised("KeyError: 1"))
    memory, time = (explained(log, reason, memory_mib=4096, time_s=3600) for reason in ("OUT_OF_MEMORY", "TIMEOUT"))
    assert (memory.key, memory.value, time.key, time.value) == ("memory", "8GB", "time", "2h")

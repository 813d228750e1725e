"""What a run used: the sampler's own shell, the reading of its lines, and what is made of them."""

import csv
import io
import os
import shutil
import sys

import pytest

from gpuyard.execution.declaration import Declaration
from gpuyard.execution.run import Attempt, Run
from gpuyard.execution.script import own_part
from gpuyard.history import usage
from gpuyard.history.record import Record
from gpuyard.history.results import as_csv
from gpuyard.history.samples import read_samples
from gpuyard.storage.records import Details
from tests.support.lab import run

NVIDIA = "0, GPU-a, 90, 20000, 40960, NVIDIA A100\n1, GPU-b, 0, 3, 40960, NVIDIA A100\n"
MIG = "0, GPU-a, [N/A], [Insufficient Permissions], [N/A], NVIDIA A100\n"
ROCM = """WARNING: a low-power state
device,GPU use (%),VRAM Total Memory (B),VRAM Total Used Memory (B),Card series,Card model
card0,75,68719476736,1073741824,"AMD INSTINCT MI200 (MCM) OAM, LC",0x0b0c
"""


def samples(gpus, own="", count=4):
    lines = "".join(f"nvidia {line}\n" for line in gpus.splitlines())
    return f"node n1 {own}\n" + "".join(f"at {100 + 10 * n} {2000 * n} {2**20}\n{lines}" for n in range(count))


def record(text="", state="succeeded", attempts=((0, 0, 3600, 0),), **request):
    price = {"unit": "SU", "per_hour": 6, "least_s": 60, "at_most": 100}
    made = Declaration("j", "s", "x", {"gpus": 2, "nodes": 1} | request, price=price)
    control = type("Control", (), {"cluster": type("Cluster", (), {"name": "c"})})
    found = Record(control, Run("j", "1", state, attempts=tuple(Attempt(*each) for each in attempts)), made)
    vars(found)["details"] = Details(samples={(0, 0): text})
    return found


@pytest.mark.parametrize("sh", [["bash"], ["dash"], ["busybox", "sh"]], ids=lambda words: words[0])
@pytest.mark.parametrize(
    ("tool", "printed", "use"), [("nvidia-smi", NVIDIA, 90), ("rocm-smi", ROCM, 75)], ids=["nvidia", "rocm"]
)
def test_the_sampler_measures_the_runs_own_processes_and_gpus(sh, tool, printed, use, tmp_path):
    for name in ("cat", "grep", "sed", "awk", "date", "timeout", "sleep", "uname", "mkdir"):
        (tmp_path / name).symlink_to(shutil.which(name))
    (tmp_path / tool).write_text(f"#!/bin/sh\ncat <<'END'\n{printed}END\n")
    (tmp_path / tool).chmod(0o755)
    usage_file = tmp_path / "records/j/1.usage.0.0"
    work = f"held = b'x' * (200 << 20)\nwhile open('{usage_file}').read().count('\\nat ') < 3: pass"
    script = f"""{own_part("usage")}GPUYARD_DIR=$PWD gpuyard_job=j gpuyard_run_id=1 gpuyard_gpus=1 gpuyard_sampled=$PWD
gpuyard_start_sampler $$ 0 0; until [ -s {usage_file} ]; do sleep 0.1; done
GPUYARD_SAMPLED=$PWD {sys.executable} -c "$0"; gpuyard_stop_sampler"""
    run(shutil.which(sh[0]), *sh[1:], "-ec", script, work, cwd=tmp_path, env=os.environ | {"PATH": str(tmp_path)})
    measured = read_samples(usage_file.read_text(), 1)
    assert [(gpu.index, gpu.mean_use) for gpu in measured.gpus] == [("0", use)]
    assert (200 < measured.peak_memory_mib < 300, measured.cpus > 0) == (True, True)


def test_the_sampler_stops_however_soon_and_under_a_shell_that_ignores_term(tmp_path):
    values = "GPUYARD_DIR=$PWD gpuyard_job=j gpuyard_run_id=1 gpuyard_gpus=0 gpuyard_sampled=x"
    script = f"{own_part('usage')}{values}; trap '' TERM; gpuyard_start_sampler $$ 0 0; gpuyard_stop_sampler; jobs"
    assert run("bash", "-ec", script, cwd=tmp_path, timeout=20).said == ""


def test_only_the_runs_own_gpus_count():
    def indices(own, asked):
        return [gpu.index for gpu in read_samples(samples(NVIDIA, own), asked).gpus]

    assert (indices("1", 1), indices("GPU-a", 1), indices("4,5", 2), indices("", 1)) == (["1"], ["0"], ["0", "1"], [])


def test_what_cannot_be_measured_is_unknown_and_never_idle():
    (node,) = (used := usage.of_one_run(record(samples(MIG), gpus=1)))["nodes"]
    assert ([(gpu["utilization"], gpu["peak_memory_mib"]) for gpu in node["gpus"]], used["advice"]) == (
        [(None, None)],
        [],
    )
    (node,) = usage.of_one_run(record("node n1 \nat 5 \nat 6 \nat 7 12"))["nodes"]
    assert (node["gpus"], node["cpus"], node["peak_memory_mib"]) == (None, None, None)


def test_advice():
    wasteful = {"text": samples(NVIDIA), "memory_mib": 8192, "time_s": 86400}
    idle, memory, time = usage.advice(record(**wasteful))
    assert ("GPU 1 on n1 sat idle" in idle, "`memory: 2GB`" in memory, "`time: 1h30m`" in time) == (True, True, True)
    assert list(usage.advice(record(**wasteful, state="failed"))) == [idle]
    assert list(usage.advice(record(samples(NVIDIA, "0"), gpus=1, memory_mib=2000, time_s=7200))) == []


def test_hours_and_cost_count_every_attempt_within_the_period():
    restarted = record(attempts=[(0, 0, 3600), (0, 7200, 9000, 0), (1, 7200, 7210, 1)])
    (whole,), (late,) = (usage.totals([restarted], since) for since in (0, 8100))
    assert (whole["gpu_hours"], whole["cost"]) == (pytest.approx(2 * 5410 / 3600), {"amount": 9.1, "unit": "SU"})
    assert (late["gpu_hours"], late["cost"]["amount"]) == (0.5, 1.5)
    (lost,) = usage.totals([record(state="unknown", attempts=[])], 0)
    assert (lost["gpu_hours"], lost["cost"], lost["unmeasured_runs"]) == (None, None, 1)
    assert usage.committed([restarted, record(state="running")], 0) == pytest.approx(109.1)


def test_a_chart_goes_by_time():
    assert usage.chart([(0, 0), (19, 0), (40, 100)]) == "▁" * 20 + "█" * 20


def test_text_stays_text_in_a_spreadsheet():
    cells = ["=1+1", "+cmd", "-x", "@a", " =1", "\t=1", 'a,"b"\n', "-1e-4", -0.5, None]
    assert list(csv.reader(io.StringIO(as_csv(["=name"], [cells])))) == [
        ["'=name"],
        ["'=1+1", "'+cmd", "'-x", "'@a", "' =1", "'\t=1", 'a,"b"\n', "-1e-4", "-0.5", ""],
    ]

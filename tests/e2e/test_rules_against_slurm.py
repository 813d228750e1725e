"""`gpuyard check` and the real scheduler, over a grid of requests."""

import itertools
import json
import shlex

from gpuyard.findings import errors_in
from gpuyard.offline import checked_plan, render_offline
from gpuyard.spec.project import find_stack
from tests.support.lab import SIF, eventually, ssh

NODE = {"gpus": 8, "gpu_model": "V100", "cpus": 32, "memory": "720GB"}
LAB = {
    "kind": "slurm",
    "ssh": "gpuyard-lab",
    "dir": "/work/alice",
    "queues": {
        name: {"max_time": time, "max_nodes": 2, "node": NODE} for name, time in (("gtest", "30m"), ("gp1d", "24h"))
    },
}
GRID = {
    "nodes": [2, 3],
    "gpus": [1, 8, 9],
    "cpus": [32, 33],
    "memory": ["720GB", "721GB"],
    "time": ["30m", "31m"],
    "queue": ["gtest", "gp1d", "gp9d"],
}


def sbatch(script, options):
    head = "".join(line for line in script.splitlines(True) if line.startswith(("#!", "#SBATCH")))
    return f"printf %s {shlex.quote(head)} | sbatch {options}"


def test_check_agrees_with_sbatch(tmp_path):
    requests = [dict(zip(GRID, values, strict=True)) for values in itertools.product(*GRID.values())]
    jobs = {f"job{n}": {"image": SIF, "run": "true"} | request for n, request in enumerate(requests)}
    config = {"gpuyard:clusters": {"lab": LAB}, "gpuyard:jobs": jobs}
    (file := tmp_path / "stack.yaml").write_text(json.dumps({"config": config}, indent=1))
    plan = checked_plan(find_stack(file=file))
    scripts = render_offline(plan)
    tried = (f"{sbatch(scripts[f'lab/{name}.sh'], '--test-only')} 2>/dev/null && echo yes || echo no" for name in jobs)
    accepted = {name for name, answer in zip(jobs, ssh("\n".join(tried)).split(), strict=True) if answer == "yes"}
    broken = {name: {found.rule for found in errors_in(plan.findings) if f"`{name}`" in found.message} for name in jobs}
    clean, too_long = ({name for name in jobs if broken[name] == rules} for rules in (set(), {"queue-time"}))
    assert (accepted, len(clean), len(too_long)) == (clean | too_long, 6, 2)

    # Here only `check` is right: --test-only passes a job that is over its partition's time limit.
    job = ssh(sbatch(scripts[f"lab/{min(too_long)}.sh"], "--parsable")).strip()
    try:
        eventually(lambda: ssh(f"squeue -hj {job} -o %r") == "PartitionTimeLimit\n")
    finally:
        ssh(f"scancel {job}")

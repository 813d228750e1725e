"""Generated text, through the real sbatch and Apptainer, into a process."""

import json
import shlex

import yaml

from gpuyard import shell
from gpuyard.backends.batch import script
from gpuyard.execution.needs import Artifacts
from gpuyard.offline import valid_plan
from gpuyard.spec.project import find_stack
from tests.support.fuzzing import awkward_text, seeded
from tests.support.lab import SIF, ssh

DUMP = "import json, os, sys; print(json.dumps([sys.argv[1:], dict(os.environ)]))"


def written(tmp_path, hpc, jobs):
    """Shell that puts the jobs' scripts on the cluster, and goes there."""
    small = {"image": SIF, "gpus": 1, "time": "5m", "run": None}
    config = {"gpuyard:clusters": {"c": hpc}, "gpuyard:jobs": {name: small | keys for name, keys in jobs.items()}}
    (tmp_path / "stack.yaml").write_text(yaml.safe_dump({"config": config}))
    lines = [f"mkdir -p {hpc['dir']}/logs; cd {hpc['dir']}"]
    for job in valid_plan(find_stack(file=tmp_path / "stack.yaml")).jobs:
        lines.append(
            f"printf %s {shlex.quote(script.render(job, Artifacts().of(job), hpc['dir']).text)} >{job.name}.sh"
        )
    return "\n".join(lines)


def test_variables_swept_values_and_arguments_arrive_as_they_were_written(tmp_path, hpc):
    cases = seeded("sbatch") * 5
    env = {f"V{n}": awkward_text(rng) for n, rng in enumerate(cases)}
    swept = {f"S{n}": awkward_text(rng) for n, rng in enumerate(cases[:4])}
    arguments = [awkward_text(rng) for rng in cases]
    job = {"env": {name: shell.as_value(text) for name, text in env.items()}, "sweep": swept}
    # The lab's SIF has no entry point.
    job |= {"args": ["python3", "-c", DUMP, *arguments], "mounts": f"{hpc['dir']}/entry:/.singularity.d/runscript:ro"}
    entry = """printf '#!/bin/sh\\nexec "$@"\\n' >entry; chmod +x entry"""
    # `sbatch --wait` asks only every few seconds.
    run = 'id=$(sbatch --parsable j.sh)\nwhile [ -n "$(squeue -h -j "$id")" ]; do sleep 0.3; done\ncat logs/*'
    said = ssh(f"{written(tmp_path, hpc, {'j': job})}\n{entry}\n{run}")
    dumps = [line for line in said.splitlines() if line.startswith("[[")]
    assert len(dumps) == 1, said
    given, seen = json.loads(dumps[0])
    assert given == arguments
    assert {name: seen.get(name) for name in env | swept} == env | swept


def test_a_directives_value_reaches_slurm_as_it_was_written(tmp_path, hpc):
    """Each comment is several texts, since one job can have only one."""
    texts = ["".join(filter(str.isprintable, awkward_text(rng, without="$~"))) for rng in seeded("directive") * 3]
    comments = ["".join(texts[n::6]) or "x" for n in range(6)]
    jobs = {f"j{n}": {"run": "true", "directives": {"comment": text, "hold": True}} for n, text in enumerate(comments)}
    ask = 'for job in j?.sh; do id=$(sbatch --parsable "$job"); squeue -h -j "$id" -o %k || true; scancel "$id"; done'
    said = ssh(f"{written(tmp_path, hpc, jobs)}\n{ask}")
    assert [line.rpartition(" gpuyard-")[0] for line in said.splitlines()] == comments

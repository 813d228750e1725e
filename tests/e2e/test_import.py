"""Scripts under the real sbatch, and what they are imported as under gpuyard: the allocation, output and status agree."""

import re

import pytest
import yaml

from tests.support.hosts import own_folder
from tests.support.lab import SIF, eventually, ssh
from tests.support.pbs import cluster_keys
from tests.support.project import Project
from tests.support.restoring import restoring_stack_file

SITE = """
mkdir -p modules tides runtime survey
printf '#%%Module\\nprepend-path PATH %s/tides\\n' $PWD >modules/tides
printf '#!/bin/sh\\necho high tide\\n' >tides/tidesolver && chmod +x tides/*
echo "module use $PWD/modules" >site-init.sh && echo "12 gulls" >survey/counts.txt
python3 -m venv --without-pip birds && touch $(echo birds/lib/python*/site-packages)/birdlib.py
mkdir -p $(PYTHONUSERBASE=$PWD/extras python3 -m site --user-site) && touch $(echo extras/lib/python*/site-packages)/owlib.py
ln -s $(bash -lc 'module load singularity; command -v apptainer') runtime/apptainer
"""
BOX = f"apptainer exec --nv {SIF}"
SAVES = """import signal, sys, time
signal.signal(signal.SIGUSR1, lambda *_: (time.sleep(1), print("saved"), sys.exit(0)))
print("ready", flush=True)
time.sleep(200)"""
# Each has the options beside the common ones, the body, the key that it must become, and a line that it must print.
SCRIPTS = {
    "activation": (
        "",
        "source birds/bin/activate\nsrun python -c 'import birdlib, sys; print(sys.prefix[-5:])'",
        "run",
        "birds",
    ),
    "deactivate": ("", "source birds/bin/activate\nfalse\necho done\ndeactivate", "run", "done"),
    "host-path": ("", 'export SURVEY=@/survey\ncat "$SURVEY/counts.txt"\nexit 3', "run", "12 gulls"),
    "host-module": ("", "module use @/modules\nmodule load tides\ntidesolver", "run", "high tide"),
    "late-module": ("", f"source site-init.sh\nmodule load tides singularity\n{BOX} echo ran", "script", "ran"),
    "own-runtime": ("", f"export PATH=@/runtime:$PATH\n{BOX} echo ran", "script", "ran"),
    "own-output": ("", 'OUTPUT_DIR=plots/${OUTPUT_DIR:-new}\necho "$OUTPUT_DIR"', "script", "plots/new"),
    "pipefail": (
        "",
        f"set -eo pipefail\nmodule load singularity\n{BOX} sh -c 'echo lost; exit 7' | cat\necho after",
        "script",
        "lost",
    ),
    "arguments": ("", 'printf "[%s]" "$@"; echo', "script", "[a b][$(id)]"),
    "user-site": (
        "",
        f"module load singularity\nexport PYTHONUSERBASE=@/extras\n{BOX} python3 -c 'import owlib; print(1)'",
        "image",
        "1",
    ),
    "world-size": (
        "",
        f"module load singularity\n{BOX} sh -c 'echo ${{WORLD_SIZE-no}} ${{RANK-no}}'",
        "image",
        "no no",
    ),
    "tasks": (
        "-N2 --tasks-per-node=2 -c2 --array=7",
        "srun sh -c 'echo $SLURM_PROCID of $SLURM_NTASKS, $SLURM_ARRAY_TASK_ID ${MASTER_ADDR-no}'",
        "script",
        "3 of 4, 7 no",
    ),
    "two-nodes": ("-N2 -c2", "echo once\nsrun echo node", "run", "once"),
    "step-signal": ("--signal=USR1@1", f"srun python3 -c '{SAVES}'", "script", "saved"),
    "own-signal": (
        "--signal=B:USR1@1",
        "trap 'echo caught; exit 4' USR1\necho ready\nsleep 200 & wait",
        "script",
        "caught",
    ),
}
ARGUMENTS = ["a b", "$(id)"]
COMPARED = (
    "Account",
    "Partition",
    "TimeLimit",
    "NumNodes",
    "NumCPUs",
    "NumTasks",
    "CPUs/Task",
    "TRES",
    "TresPerNode",
    "ExitCode",
)


def text_of(name, folder):
    options, body, *_ = SCRIPTS[name]
    header = f"#!/bin/bash\n#SBATCH --gres=gpu:v100:1 --mem=100 -p gtest --time 9:00 -A mst000000 {options}\n##SBATCH --mem=1T"
    return f"{header}\n{body}\n".replace("@/", f"{folder}/")


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    with own_folder() as folder:
        project = Project(tmp_path_factory.mktemp("import") / "project")
        project.dir, names = folder, [project.write(f"{name}.sh", text_of(name, folder)).name for name in SCRIPTS]
        options = ("--ssh", "gpuyard-lab", "--dir", f"{folder}/yard", "--workdir", folder)
        config = yaml.safe_load(project.gpuyard("import", *names, *options).stdout)["config"]
        project.declare(**{key.removeprefix("gpuyard:"): value for key, value in config.items()})
        ssh(f"cd {folder}\n{SITE}")
        project.up()
        plain = [name for name in SCRIPTS if name != "arguments"]
        project.ids = dict(zip(plain, project.gpuyard("submit", *plain).stdout.split(), strict=True))
        project.ids["arguments"] = project.submit("arguments", *(f"--arg={word}" for word in ARGUMENTS))
        # A user submits from a login shell, whose `module` the job inherits.
        submissions = "".join(
            f"cat >{name}.sh <<'JOB'\n{text_of(name, folder)}JOB\nsbatch --parsable -o {name}.log {name}.sh 'a b' '$(id)' >{name}.id\n"
            for name in SCRIPTS
        )
        ssh(f"cd {folder}\nbash -l <<'ALL'\n{submissions}ALL")
        yield project


@pytest.mark.parametrize("name", SCRIPTS)
def test_slurm_gives_both_the_same_and_they_print_the_same_and_end_the_same(stack, name):
    options, _, key, printed = SCRIPTS[name]
    assert key in stack.config["jobs"][name]

    def outcome(job_id, logs):
        if "--signal" in options:
            eventually(lambda: "ready" in ssh(f"cd {stack.dir}; cat {logs}", check=False), 200)
            ssh(f"scancel --signal=USR1 {'--batch' * ('B:' in options)} {job_id}")
        eventually(lambda: not ssh(f"squeue -h -j {job_id}"), 200)
        known, _, log = ssh(f"cd {stack.dir}; scontrol show job {job_id}; echo LOG; cat {logs}").partition("LOG\n")
        fields = dict(re.findall(r"(\S+?)=(\S*)", known))
        lines = [line for line in log.splitlines() if not line.startswith(("gpuyard: run ", "INFO:", "WARNING:"))]
        return {key: fields.get(key) for key in COMPARED}, sorted(lines)

    original = outcome(ssh(f"cat {stack.dir}/{name}.id").strip(), f"{name}.log")
    assert printed in original[1]
    assert outcome(stack.ids[name], f"yard/logs/{name}-*.out") == original


def test_a_scripts_rules_are_reported_at_its_own_lines(stack):
    with restoring_stack_file(stack):
        stack.write("greedy.sh", "#!/bin/bash\n#SBATCH --gres=gpu:1 -t 10\n#SBATCH -c 6\ntrue\n")
        stack.declare(clusters={"twcc": {"site": "twcc", "account": "a"}}, jobs={"greedy": {"script": "greedy.sh"}})
        assert "greedy.sh:3: error [cpus-per-gpu]" in stack.gpuyard("check", check=False).said


def test_a_pbs_script_keeps_its_request_and_gets_code_and_after(project, folder):
    project.write("src/data", "from the code\n")
    body = 'cd "$PBS_O_WORKDIR"\ncat data; echo "$PBS_JOBNAME $(wc -l <"$PBS_NODEFILE") $GREETING ${WORLD_SIZE-no}"\n'
    project.write(
        "job.sh",
        f"#!/bin/bash\n#PBS -N own -v GREETING=hello\n#PBS -l select=2:ncpus=1:ngpus=1:mem=1gb,walltime=0:10:00\n{body}",
    )
    job = {"script": "job.sh", "code": "src"}
    project.declare(clusters={"pbs": cluster_keys(folder)}, jobs={"first": job, "then": job | {"after": "first"}})
    project.up()
    project.gpuyard("submit", "--wait", "first", "then")
    assert project.gpuyard("logs", "then").stdout == "from the code\nown 2 hello no\n"

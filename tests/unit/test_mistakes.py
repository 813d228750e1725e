"""What `check` finds by reading a job's shell and Python, and what it must leave alone."""

import json

import pytest

from gpuyard import mistakes
from gpuyard.mistakes import python_faults, shell_faults
from gpuyard.mistakes.reading import read

TORCH = "import torch\nmodel = torch.nn.Linear(1, 1).cuda()\n"


@pytest.fixture
def planned(plan_of, tmp_path):
    def plan(run, files, **keys):
        for name, text in ({"train.py": "", "configs/base.yaml": ""} | files).items():
            (path := tmp_path / "src" / name).parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
        job = json.dumps({"code": "src", **({"run": run} if run else {}), **keys})
        return plan_of(
            f"gpuyard:clusters:\n  c: {{kind: slurm, ssh: local}}\ngpuyard:jobs:\n  j: {job}\n  a: {{run: x}}"
        )

    return plan


@pytest.mark.parametrize(
    ("run", "files", "keys", "said"),
    [
        ("trian.py", {}, {}, "Did you mean train.py?"),
        ("cd configs && torchrun --nnodes 1 ../trian.py | tee log", {}, {}, "Did you mean train.py?"),
        ("python -u fit.py", {"tools/fit.py": ""}, {}, "Did you mean tools/fit.py?"),
        ('bash "$CODE_DIR/go.sh"', {}, {}, "its code has no go.sh"),
        ("python train.py --config=configs/base.yml", {}, {}, "Did you mean configs/base.yaml?"),
        ("if true; then python train.py", {}, {}, "[shell-syntax]"),
        ("true", {}, {"setup": "echo 'a"}, "of its `setup` is not valid shell"),
        (
            "python train.py",
            {"train.py": "from lib import a", "lib/a.py": "\ndef f(:"},
            {},
            "src/lib/a.py:2: warning [python-syntax]",
        ),
        ("python -m pkg", {"pkg/__main__.py": "from . import a", "pkg/a.py": "print 1"}, {}, "src/pkg/a.py:1"),
        (
            "python train.py",
            {"train.py": "match 1:\n  case 1: pass"},
            {"venv": {"pip": "a", "python": "3.9"}},
            "on Python 3.9",
        ),
        ("python train.py", {"train.py": "match 1:\n  case 1: pass"}, {"modules": "Python/3.8.6-GCC"}, "on Python 3.8"),
        ("python train.py", {"train.py": "def f():\n  return modle"}, {}, "Undefined name `modle`"),
        ("python train.py --lr $LR", {}, {}, "nothing in the stack file sets $LR"),
        ("python train.py $EPOCS", {}, {"env": {"EPOCHS": "1"}, "modules": "a"}, "Did you mean $EPOCHS?"),
        ("python train.py", {"train.py": TORCH}, {"gpus": 4}, "Write `gpus: 1`"),
        ("python train.py", {"train.py": TORCH + "torch.distributed.init_process_group()"}, {"gpus": 4}, "`torchrun`"),
        ("python train.py", {"train.py": TORCH}, {}, "asks for no GPU"),
        ("python train.py", {"train.py": "import os\nimport sklearn.svm"}, {"venv": ["numpy"]}, "add scikit-learn"),
        ("srun python train.py --rank $SLURM_PROCID", {}, {"launch": "plain"}, "before srun starts"),
        ("pip install timm\npython train.py", {}, {"gpus": 1}, "[installs-at-start]"),
    ],
)
def test_a_mistake_is_one_warning(planned, run, files, keys, said):
    (finding,) = mistakes.as_warnings(plan := planned(run, files, **keys))
    assert (plan.findings, finding.severity) == ([], "warning")
    assert said in str(finding)


OPTIONAL = """import sys, typing
try:
    import apex
except ImportError:
    import broken
if typing.TYPE_CHECKING:
    import stubs
def later():
    import wandb
"""
VENV = {"venv": ["timm", "opencv-python-headless", "hydra-core"]}


@pytest.mark.parametrize(
    ("run", "files", "keys"),
    [
        ("python train.py", {"train.py": OPTIONAL, "broken.py": "print 1"}, VENV),
        ("python train.py", {"train.py": "import sys\nsys.path.append('/x')\nimport theirs"}, VENV),
        (
            "python train.py",
            {"train.py": "import paths\nimport theirs", "paths.py": "import sys\nsys.path += ['/x']"},
            VENV,
        ),
        ("python train.py", {"train.py": "import torch, cv2, omegaconf, numpy, util", "lib/util.py": ""}, VENV),
        ("source ~/env/bin/activate\npython train.py $THEIRS", {"train.py": "import theirs"}, VENV),
        ("python train.py", {"train.py": "type A = int\nprint(f'{'a'}')\nfrom os import *\ngetcwd()"}, {}),
        ("python made.py", {}, {"setup": "echo >made.py"}),
        ("python made.py", {}, {"after": "a"}),
        ("python train.py && python made.py", {}, {}),
        ("echo pass >made.py; python made.py", {}, {}),
        ("cd $HOME/other && python fit.py", {}, {}),
        ("python fit.py", {}, {"workdir": "~/other"}),
        ("installed.py --help", {}, {}),
        ("python train.py --config base.yaml --output-config configs/base.yml", {}, {}),
        ('for LR in 1 2; do python train.py $LR; done; A=1; python train.py $A ${B:-} "$SCRATCH" $RANK', {}, {}),
        ("python train.py $LR $HF_TOKEN", {}, {"sweep": {"LR": [1, 2]}, "secrets": "HF_TOKEN"}),
        ("rm -f !(keep)\ncat <<END\n'\nEND", {}, {}),
        ("torchrun train.py", {"train.py": TORCH}, {"gpus": 4}),
        ("python train.py", {"train.py": TORCH}, {"gpus": 4, "launch": "per-gpu"}),
        ("python train.py", {"train.py": TORCH + "torch.nn.DataParallel(model)"}, {"gpus": 4}),
        ("python train.py", {"train.py": "import torch\nif torch.cuda.is_available(): torch.ones(1).cuda()"}, {}),
        ("srun bash -c 'python train.py $SLURM_PROCID'", {}, {"launch": "plain"}),
    ],
)
def test_what_may_be_right_is_left_alone(planned, run, files, keys):
    assert list(mistakes.as_warnings(planned(run, files, **keys))) == []


@pytest.mark.parametrize(
    ("run", "severity"),
    [
        ("python trian.py", "error"),
        ("python ignored.py", "error"),
        ("python bad.py", "error"),
        ("python trian.py || true", "warning"),
        ("[ -e a ] && python trian.py", "warning"),
        ("if [ -e a ]; then python bad.py; fi", "warning"),
    ],
)
def test_only_a_sure_failure_is_an_error_for_run(planned, run, severity):
    plan = planned(run, {".gitignore": "ignored.py", "ignored.py": "", "bad.py": "("})
    reading = read(plan, plan.jobs[0])
    assert [each.severity for each in (*shell_faults.check(reading), *python_faults.check(reading))] == [severity]


def test_a_scripts_mistake_has_its_own_line(planned, tmp_path):
    (tmp_path / "job.sh").write_text("#!/bin/bash\n#SBATCH --time=5\nmodule load a\npython train.py\nfi\n")
    (finding,) = mistakes.as_warnings(planned(None, {}, script="job.sh"))
    assert (finding.file, finding.line, finding.rule) == ("job.sh", 5, "shell-syntax")

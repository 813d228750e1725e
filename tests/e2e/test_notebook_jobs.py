"""JupyterLab as a Slurm job."""

import os
import re

import pytest
import requests

from tests.support import browser, leaks
from tests.support.lab import BASE_IMAGE, eventually, ssh

OWN_TOKEN = """echo 'c.IdentityProvider.token = "mine"' >"$OUTPUT_DIR/jupyter_server_config.py" """
MAILBOX = 'mail() { { echo "$*"; cat; } >"$GPUYARD_DIR/mail"; }'


def jupyter_sif():
    """Made once for a lab, and not compressed, which takes most of a build's time."""
    path = "/work/alice/jupyter.sif"
    build = (
        f'apptainer -q build --disable-cache --no-https --mksquashfs-args "-noD -noF" {path}.part docker://{BASE_IMAGE}'
    )
    login = f"APPTAINER_DOCKER_USERNAME=lab APPTAINER_DOCKER_PASSWORD={os.environ['LAB_REGISTRY_PASSWORD']}"
    ssh(f"[ -e {path} ] || {{ {login} bash -lc 'module load singularity; {build}'; mv {path}.part {path}; }}")
    return path


@pytest.mark.slow
def test_open_submits_it_and_chromium_runs_a_cell_through_the_tunnel(project, hpc, folder):
    notebook = {"image": jupyter_sif(), "gpus": 1, "time": "20m"}
    project.declare(
        clusters={"hpc": hpc},
        notebooks={
            "explore": notebook | {"mail": "a@example.edu", "setup": MAILBOX},
            "own": notebook | {"env": {"JUPYTER_CONFIG_DIR": "${OUTPUT_DIR}"}, "setup": OWN_TOKEN},
            "forgotten": notebook | {"idle_timeout": "8s"},
        },
    )
    project.up()
    project.submit("forgotten")
    assert "Remove `IdentityProvider.token`" in project.gpuyard("open", "own", check=False, timeout=120).stderr
    with project.in_background("open", "explore") as opened:
        url = opened.stdout.readline().strip()
        token = url.partition("token=")[2]
        assert (
            browser.run_cell(url, "import os; print(os.uname()[1][:2], os.getcwd())") == f"gn {folder}/results/explore"
        )
        assert requests.get(url.replace(f"lab?token={token}", "api/kernels")).status_code == 403
    mail = eventually(lambda: ssh(f"cat {folder}/mail", check=False))
    assert re.search(rf"a@example.edu\n.*http://gn\d:\d+/lab\?token={token}\n", mail, re.S)
    processes = ssh("ps -eww -o args", "gn1")
    assert leaks.holding([token], processes=processes, state=project.stored_text(), mail=mail) == ["mail"]
    assert {line[:3] for line in leaks.files_holding([token], folder) if not line.endswith("/mail")} == {"600"}

    with project.in_background("open", "explore") as again:
        assert again.stdout.readline().strip().endswith(token)
    assert len(project.runs("--all", "explore")) == 1

    ssh(f"echo mine >{folder}/results/explore/notes")
    project.gpuyard("stop", "explore")
    first = project.run_once("explore", "stopped", "cancelled", "failed")
    assert (first["state"], project.preview().steps) == ("stopped", [])
    assert project.gpuyard("start", "explore").stdout.startswith("Submitted explore@")
    assert project.run_once("explore", "running")["id"] != first["id"]
    assert project.gpuyard("exec", "explore", "--", "cat", "notes").stdout == "mine\n"
    project.gpuyard("cancel", "explore")
    assert project.run_once("forgotten", "stopped", "failed", "succeeded")["reason"] == "it was idle"

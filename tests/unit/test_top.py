"""Other people's work on a host, which only `nvidia-smi` shows."""

import getpass
import json
import os
import subprocess

from typer.testing import CliRunner

from gpuyard.cli.main import application


def test_a_process_on_two_gpus_is_one_workload(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "Pulumi.yaml").write_text("name: a\n")
    (tmp_path / "Pulumi.dev.yaml").write_text(
        f"config:\n  gpuyard:clusters:\n    c: {{kind: local, dir: {tmp_path}/c}}\n"
    )
    with subprocess.Popen(["sleep", "30"]) as theirs:
        (tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\necho '{theirs.pid}, GPU-a'; echo '{theirs.pid}, GPU-b'\n")
        (tmp_path / "nvidia-smi").chmod(0o755)
        monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
        printed = CliRunner().invoke(application(), ["top", "--json"], catch_exceptions=False).stdout
        theirs.kill()
    (row,) = json.loads(printed)["workloads"]
    assert (row["owner"], row["name"], row["gpus"], row["state"]) == (getpass.getuser(), "sleep", 2, "running")

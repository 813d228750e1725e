"""What the lab can't show of who owns a folder: a second Unix user, and a race that is lost for certain."""

import os
import subprocess

import pytest

from gpuyard.findings import GpuyardError
from gpuyard.plan.fingerprint import fingerprint_of
from gpuyard.remote.connect import connect
from gpuyard.remote.host import Host
from gpuyard.storage.claim import Claim
from gpuyard.storage.files import file_functions


@pytest.fixture
def stand_in(tmp_path, monkeypatch):
    (tmp_path / "bin").mkdir()
    monkeypatch.setenv("PATH", f"{tmp_path}/bin:{os.environ['PATH']}")

    def write(command, script):
        (tmp_path / "bin" / command).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / "bin" / command).chmod(0o755)

    return write


def claim(tmp_path, fingerprint):
    return Claim(connect(Host("local")), f"{tmp_path}/it's a $dir", "gpuyard/dev", fingerprint)


def test_a_copy_of_the_stack_file_lets_another_user_in_only_with_the_state(tmp_path, stand_in):
    stand_in("id", "echo ann")
    claim(tmp_path, "salt").take(None)
    stand_in("id", "echo ben")
    with pytest.raises(GpuyardError, match="another stack named gpuyard/dev, of the user ann"):
        claim(tmp_path, "salt").take(None)
    assert claim(tmp_path, "salt").confirm("salt")


def test_of_two_namesakes_that_claim_at_once_the_second_is_told(tmp_path, stand_in):
    stand_in("ln", 'echo "$(id -un):theirs" >"$2"; exit 1')
    with pytest.raises(GpuyardError, match="whose stack file has another"):
        claim(tmp_path, "ours").take(None)
    assert claim(tmp_path, "theirs").confirm(None)
    assert len(list(tmp_path.glob("*/.gpuyard/stacks/*"))) == 1


def test_of_two_stacks_that_write_one_file_at_once_the_second_is_told(tmp_path):
    """The first does all its work after the second has found the name free."""
    race = """checksum() { (eval "$LIBRARY"; put . jobs/a.sh '' first a 1 theirs) >&2; }
put . jobs/a.sh '' second a 2 ours"""
    env = os.environ | {"LIBRARY": file_functions()}
    done = subprocess.run(["sh", "-c", f'eval "$LIBRARY"\n{race}'], cwd=tmp_path, env=env, capture_output=True)
    assert (done.returncode, done.stdout) == (1, b"gpuyard-foreign first\n")
    assert {path.name: path.read_text() for path in (tmp_path / "jobs").iterdir()} == {"a.sh": "theirs"}


def test_the_fingerprint_is_of_the_salt_or_the_key_alone(tmp_path):
    def of(text):
        (tmp_path / "stack.yaml").write_text(text)
        return fingerprint_of(tmp_path / "stack.yaml")

    assert of("encryptionsalt: v1:a=") == of('config: {}\r\nencryptionsalt: "v1:a="\r\n') != of("encryptionsalt: v1:b=")
    assert "" != of("encryptedkey: a") != of("encryptedkey: b")
    assert of("config: {}") == fingerprint_of(tmp_path / "none.yaml") == ""

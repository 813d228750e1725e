"""This machine as a `local` cluster that has only basic tools, and the commands that a test writes."""

import shutil

import pytest

_BASICS = "sh bash tar id dirname df sed grep sort ls cat uname awk getconf"


class StandIns:
    def __init__(self, home):
        self.home, self.bin = home, home / "bin"
        self.bin.mkdir(parents=True)
        for name in _BASICS.split():
            (self.bin / name).symlink_to(shutil.which(name))
        self.at_login("")

    def at_login(self, script):
        (self.home / ".bash_profile").write_text(f"PATH={self.bin}; PBS_EXEC=~; unset -f module\n{script}\n")

    def write(self, **commands):
        """None removes one."""
        for name, script in commands.items():
            (path := self.bin / name).unlink(missing_ok=True)
            if script is not None:
                path.write_text(f"#!/bin/sh\n{script}\n")
                path.chmod(0o755)


@pytest.fixture
def stand_ins(tmp_path, monkeypatch):
    made = StandIns(tmp_path / "home")
    monkeypatch.setenv("HOME", str(made.home))
    monkeypatch.setenv("PATH", str(made.bin))
    monkeypatch.setenv("REGISTRY_AUTH_FILE", str(made.home / "auth.json"))
    return made

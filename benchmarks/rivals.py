"""pyinfra and Ansible, converging the same scripts from one template."""

import json
import os
import re
import sys
from abc import ABC, abstractmethod
from pathlib import Path

from benchmarks.measure import run, say, seconds
from benchmarks.project import Bench

_VERSIONS = ("pyinfra==3.10.0", "ansible-core==2.19.*")
_PROGRAMS = Path(__file__).parents[1] / ".lab/rivals/bin"
_DEPLOY = """import json
from pyinfra.operations import files

for job in json.load(open("jobs.json")):
    files.template(name=job["path"], src="job.j2", dest=job["path"], job=job)
"""
_PLAYBOOK = """- hosts: all
  gather_facts: false
  tasks:
    - template: {src: job.j2, dest: "{{ job.path }}"}
      loop: "{{ lookup('file', 'jobs.json') | from_json }}"
      loop_control: {loop_var: job}
"""


def install() -> None:
    if not (_PROGRAMS / "ansible-playbook").exists():
        say("installing pyinfra and Ansible into .lab/rivals")
        run(sys.executable, "-m", "venv", "--clear", _PROGRAMS.parent)
        run(_PROGRAMS / "pip", "install", "--quiet", *_VERSIONS)


def template_of(script: str, name: str, seed: int) -> str:
    """From gpuyard's script for one job."""
    with_holes = script.replace(name, "{% endraw %}{{ job.name }}{% raw %}")
    return (
        "{% raw %}"
        + with_holes.replace(f"--seed {seed}", "--seed {% endraw %}{{ job.seed }}{% raw %}")
        + "{% endraw %}"
    )


class Rival(ABC):
    name: str

    def __init__(self, place: Bench, template: str, count: int) -> None:
        self.folder, self.there, self.count = place.here / self.name, f"{place.there}/{self.name}", count
        self.place = place
        self.folder.mkdir()
        (self.folder / "job.j2").write_text(template)

    def converge(self, expected_changes: int, changed: int = 0) -> float:
        jobs = [
            {"name": f"train-{n}", "seed": n or changed, "path": f"{self.there}/train-{n}.sh"}
            for n in range(self.count)
        ]
        (self.folder / "jobs.json").write_text(json.dumps(jobs))
        changes: list[int] = []
        taken = seconds(lambda: changes.append(self._run()))
        assert changes == [expected_changes], f"{self.name} changed {changes[0]} files"
        return taken

    @abstractmethod
    def _run(self) -> int:
        """How many files it changed."""


class Pyinfra(Rival):
    name = "pyinfra"

    def _run(self) -> int:
        lab = Path(os.environ["GPUYARD_SSH_CONFIG"]).parent
        login = {"ssh_port": self.place.relay.port, "ssh_user": "alice", "ssh_key": str(lab / "alice")}
        keys = {"ssh_known_hosts_file": str(self.folder / "known_hosts"), "ssh_config_file": os.devnull}
        (self.folder / "inventory.py").write_text(f"hosts = [('127.0.0.1', {login | keys!r})]\n")
        (self.folder / "known_hosts").touch()
        (self.folder / "deploy.py").write_text(_DEPLOY)
        said = run("sh", "-c", f"'{_PROGRAMS}/pyinfra' --yes inventory.py deploy.py 2>&1", folder=self.folder)
        return len(re.findall(r"\] Success$", said, re.M))


class Ansible(Rival):
    name = "ansible"

    def _run(self) -> int:
        (self.folder / "play.yaml").write_text(_PLAYBOOK)
        env = {
            "ANSIBLE_PIPELINING": "true",
            "ANSIBLE_PYTHON_INTERPRETER": "/usr/bin/python3",
            "ANSIBLE_SSH_ARGS": f"-F {self.place.ssh_config} -o ControlMaster=auto -o ControlPersist=5s",
            "ANSIBLE_HOME": str(self.folder / "home"),
            "LC_ALL": "C.UTF-8",
        }
        said = run(_PROGRAMS / "ansible-playbook", "--inventory=relayed,", "play.yaml", folder=self.folder, env=env)
        return len(re.findall(r"^changed:", said, re.M))

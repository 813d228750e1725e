"""Looking from a job's first host at what it would meet."""

import secrets
from dataclasses import replace

from gpuyard import shell
from gpuyard.backends.hosts import script
from gpuyard.backends.hosts.hosts import Machines
from gpuyard.execution.needs import Needs
from gpuyard.interfaces.scout import Outlook, Scout
from gpuyard.plan.model import Job


class HostScout(Scout):
    def __init__(self, job: Job, hosts: Machines, needs: Needs) -> None:
        super().__init__(job)
        self.hosts, self.needs = hosts, replace(needs, code=None, secrets=None)
        self.place = hosts.of(job)[0].place

    def outlook(self) -> Outlook:
        job, found = self.job, Outlook(free_gpus=0)
        for machine, facts in zip(self.hosts.of(job), self.hosts.facts_of(job), strict=True):
            found.free_gpus = (found.free_gpus or 0) + max(machine.free_gpus(facts.gpus)[0], 0)
            if job.request.gpus > len(facts.gpus):
                cause = f"{job.subject} asks for more GPUs than the {len(facts.gpus)} of {machine.name}."
                found.findings.append(job.origin.at("gpus").error("node-size", cause, "Ask for fewer."))
        return found

    def outside(self, script: str) -> str:
        return self.place.ask(f"GPUYARD_DIR={shell.quote(self.place.folder)}\n{script}").text

    def inside(self, probe: Job) -> str:
        text = script.render(probe, self.needs.only_for(probe), self.hosts.facts_of(probe), 0, probe.spec.run).text
        path = shell.quote(f"{self.place.folder}/.gpuyard/shell-{secrets.token_hex(6)}.sh")
        return self.place.ask(f"printf %s {shell.quote(text)} >{path} && exec bash {path} 2>&1").text

"""Looking from the login node at what a job would meet."""

from dataclasses import replace

from gpuyard import shell
from gpuyard.backends.batch import script
from gpuyard.backends.batch.queue import Queue
from gpuyard.discovery.answers import ask
from gpuyard.execution.needs import Needs
from gpuyard.interfaces.scout import Outlook, Scout
from gpuyard.plan.model import Job


class LoginScout(Scout):
    sees_the_nodes = False

    def __init__(self, job: Job, queue: Queue, needs: Needs) -> None:
        super().__init__(job)
        self.queue, self.needs = queue, replace(needs, code=None, secrets=None)

    def outlook(self) -> Outlook:
        scheduler, folder = self.queue.scheduler, self.queue.folder
        header = "\n".join(["#!/bin/bash", *script.directive_lines(self.job, folder, "preflight"), ":", ""])
        questions = scheduler.outlook_questions(self.job, header)
        return scheduler.outlook(ask(self.queue.transport, questions), self.job) if questions else Outlook()

    def outside(self, script: str) -> str:
        return self.queue.ask(script).text

    def inside(self, probe: Job) -> str:
        text = script.render(
            probe, self.needs.only_for(probe), self.queue.folder, interactive=True, is_scouting=True
        ).text
        return self.queue.ask(f"{shell.LOGIN_SHELL} -c {shell.quote(text)} 2>&1").text

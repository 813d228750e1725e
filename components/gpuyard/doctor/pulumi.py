"""Asking the Pulumi CLI about a stack."""

import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

from gpuyard.discovery.answers import Answer

_TIMEOUT_S = 60


@dataclass(frozen=True)
class Pulumi:
    root: Path
    stack: str

    def ask(self, *arguments: str) -> Answer:
        try:
            done = subprocess.run(
                ["pulumi", "--non-interactive", *arguments],
                cwd=self.root,
                env=os.environ | {"PULUMI_SKIP_UPDATE_CHECK": "true"},
                stdin=subprocess.DEVNULL,
                capture_output=True,
                errors="replace",
                timeout=_TIMEOUT_S,
                check=False,
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            return Answer(status=1, errors=str(error))
        return Answer(done.stdout, done.returncode, done.stderr.replace("error: ", ""))

    def ask_about_stack(self, *arguments: str) -> Answer:
        return self.ask(*arguments, f"--stack={self.stack}")

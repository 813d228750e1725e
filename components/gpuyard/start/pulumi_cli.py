"""Finding the Pulumi CLI, and having it create and select a stack."""

import os
import re
import shutil
import subprocess
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from gpuyard.findings import GpuyardError
from gpuyard.sites.gpu_tables import dotted
from gpuyard.version import OLDEST_PULUMI

_HOW_TO_GET_IT = """Add --install-pulumi to `gpuyard init`, or install it in your home folder, which needs no root:
    curl -fsSL https://get.pulumi.com | sh
    export PATH="$HOME/.pulumi/bin:$PATH"
  Or, with conda:
    conda install -c conda-forge pulumi-core pulumi-sdk-python
  Then run this command again."""


class PulumiError(GpuyardError):
    pass


@dataclass(frozen=True)
class PulumiCli:
    path: Path
    is_on_path: bool

    @staticmethod
    def path_here() -> str | None:
        # Pulumi's installer puts it in the home folder, and only later shells have that on PATH.
        return shutil.which("pulumi") or shutil.which("pulumi", path=Path.home() / ".pulumi/bin")

    @staticmethod
    def install() -> None:
        """Takes its makers' build of the version that the SDK has, or else conda-forge's."""
        from pulumi.automation import PulumiCommand

        from gpuyard.remote import conda_packages

        home = Path.home() / ".pulumi"
        with suppress(Exception):
            PulumiCommand.install(root=str(home))
            return
        (home / "bin").mkdir(parents=True, exist_ok=True)
        # The CLI comes last, since it marks the installation as whole.
        for package in ("pulumi-sdk-python", "pulumi-core"):
            for program in (conda_packages.unpacked(package, conda_packages.this_platform()) / "bin").iterdir():
                shutil.copy2(program, home / "bin")

    @classmethod
    def find(cls) -> "PulumiCli":
        if not (found := cls.path_here()):
            raise GpuyardError("The Pulumi CLI is not installed, or not on PATH.", _HOW_TO_GET_IT)
        cli = cls(Path(found).absolute(), bool(shutil.which("pulumi")))
        version = re.match(r"v?(\d+)\.(\d+)", cli.run("version"))
        if version and (int(version[1]), int(version[2])) < OLDEST_PULUMI:
            needed = dotted(OLDEST_PULUMI)
            raise GpuyardError(f"{found} is {version[0]}, and gpuyard needs {needed} or later.", _HOW_TO_GET_IT)
        return cli

    def run(self, *arguments: str, folder: Path | None = None, env: Mapping[str, str] | None = None) -> str:
        done = subprocess.run(
            [self.path, "--non-interactive", *arguments],
            cwd=folder,
            env={**os.environ, "PULUMI_SKIP_UPDATE_CHECK": "true", **(env or {})},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
        )
        if done.returncode:
            said = (done.stderr or done.stdout).strip().removeprefix("error: ")
            raise PulumiError(f"`pulumi {' '.join(arguments[:2])}` failed: {said}", "Mend that, and try again.")
        return done.stdout

"""An environment as the last layer of an image, for clusters that have no shared storage to make it on."""

import json
from pathlib import Path

from gpuyard import shell
from gpuyard.artifacts.environment.packages import for_pip
from gpuyard.artifacts.environment.tools import program
from gpuyard.findings import Origin
from gpuyard.plan.environment import environment_of
from gpuyard.sites.gpu_tables import cuda_of_driver
from gpuyard.spec.images import ImageWithEnvironment

_PREFIX = "/opt/gpuyard/env"
_SOURCES = "/opt/gpuyard/sources"


def layer(image: ImageWithEnvironment, root: Path, base: str, user: str, platform: str) -> dict[str, Path | str]:
    """Returns a build context, with its Containerfile. `user` is the one that `base` starts as."""
    environment = environment_of(image.environment, root, Origin())
    texts, packages = for_pip(environment)
    files: dict[str, Path | str] = {f"sources/{name}": text for name, text in (texts | {".keep": ""}).items()}

    def run(*commands: str) -> str:
        return "RUN " + json.dumps([*shell.RUN_SCRIPT, "\n".join([f"cd {_SOURCES}", *commands])])

    def pip(python: str) -> list[str]:
        install = f"PIP_BREAK_SYSTEM_PACKAGES=1 {python} -m pip install --no-cache-dir {shell.join(packages)}"
        return [install] if packages else []

    lines = [f"FROM {base} AS made", "USER root", f"COPY sources {_SOURCES}"]
    if environment.conda:
        machine = {"amd64": "64", "arm64": "aarch64"}.get(architecture := platform.split("/")[1], architecture)
        files["sources/micromamba"] = program("micromamba", f"linux-{machine}")
        create = ["./micromamba", "create", "--yes", "--prefix", _PREFIX, "--override-channels"]
        create += [
            *(f"--channel={name}" for name in environment.channels),
            *environment.conda,
            *["pip"] * bool(packages),
        ]
        cuda = [f"export CONDA_OVERRIDE_CUDA={image.cuda or cuda_of_driver(None)}"] * image.has_gpus
        variables = {"CONDA_PREFIX": _PREFIX, **environment.variables}
        # A second stage leaves micromamba and its downloads behind.
        lines += [run(*cuda, shell.join(create), *pip(f"{_PREFIX}/bin/python")), f"FROM {base}"]
        lines += [f"COPY --from=made {_PREFIX} {_PREFIX}", f"ENV PATH={_PREFIX}/bin:$PATH"]
        lines += [f"ENV {name}={json.dumps(value).replace('$', chr(92) + '$')}" for name, value in variables.items()]
    else:
        lines += [run(*pip("python3")), *[f"USER {user}"] * bool(user)]
    return files | {"Containerfile": "\n".join(lines) + "\n"}

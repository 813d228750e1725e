"""The Containerfile of an image that is declared with `from`."""

import json

from gpuyard import shell
from gpuyard.plan.build_inputs import Requirements
from gpuyard.spec.images import ImageSpec

REQUIREMENTS_FOLDER = "/opt/gpuyard/requirements"


def containerfile(image: ImageSpec, requirements: Requirements, base_user: str = "") -> str:
    """Steps run as root, and the base image's user is restored at the end. What changes least comes first."""

    def run(script: str) -> str:
        # In the JSON form the builder itself expands nothing.
        return "RUN " + json.dumps([*shell.RUN_SCRIPT, "\n".join([*shell.exports(image.build_env), script])])

    lines = [f"FROM {image.base}", *(["USER root"] if base_user else [])]
    if image.apt:
        install = "DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends"
        lines.append(run(f"apt-get update\n{install} {shell.join(image.apt)}\nrm -rf /var/lib/apt/lists/*"))
    if requirements.named:
        lines.append(f"COPY requirements {REQUIREMENTS_FOLDER}")
    if packages := [*(f"--requirement={REQUIREMENTS_FOLDER}/{name}" for name in requirements.named), *image.pip]:
        lines.append(run(f"PIP_BREAK_SYSTEM_PACKAGES=1 python3 -m pip install --no-cache-dir {shell.join(packages)}"))
    lines += map(run, image.commands)
    lines += [f"USER {base_user}"] if base_user else []
    return "\n".join(lines) + "\n"

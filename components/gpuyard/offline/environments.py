"""Finds the `venv` and `conda` keys that could not be made as they are written."""

import tomllib
from collections.abc import Iterator
from dataclasses import replace

from gpuyard.findings import Finding
from gpuyard.plan.environment import local_packages
from gpuyard.plan.model import AnyWorkload
from gpuyard.spec.capabilities import IF_UNUSED
from gpuyard.spec.scheduled import Scheduled


def check(workload: AnyWorkload) -> Iterator[Finding]:
    spec, environment = workload.spec, workload.environment
    if not (isinstance(spec, Scheduled) and environment):
        return
    for found in local_packages(environment):
        # With an image, the first release let these through to pip.
        yield replace(found, severity="warning") if workload.image else found
    if workload.image is None:
        return
    origin = workload.origin.at("venv" if spec.venv else "conda")
    if (spec.venv and spec.venv.path) or (spec.conda and spec.conda.name):
        cause = f"{workload.subject}: an environment that is on the cluster already was not made for this image."
        yield origin.error("unsupported", cause, "Remove `image`, or declare what the environment holds.")
    if spec.venv and spec.venv.python:
        cause = f"{workload.subject}: `python` has no effect with an image, whose own Python is used."
        yield origin.at("python").warning("unsupported", cause, IF_UNUSED)
    if tomllib.loads(environment.project.get("pyproject.toml", "")).get("tool", {}).get("uv", {}).get("sources"):
        cause = f"{workload.subject}: the image's pip installs the project, and can't read `tool.uv.sources`."
        yield origin.error("unsupported", cause, "List those packages and their index under `pip`, or remove `image`.")

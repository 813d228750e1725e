"""A workload's variables: its cluster's, those of its .env files, and its own."""

import re
from dataclasses import dataclass, field
from graphlib import CycleError
from pathlib import Path

from gpuyard import shell
from gpuyard.findings import Finding, InputError, Origin
from gpuyard.plan.build_inputs import local_path
from gpuyard.spec.env_file import Setting, read_env_file
from gpuyard.spec.text_file import shown
from gpuyard.spec.workloads import Workload

# One file goes to every node, so these would make each node the same one.
_OF_A_NODE = ("MASTER_ADDR", "MASTER_PORT", "NODE_RANK", "NNODES", "WORLD_SIZE", "RANK", "LOCAL_RANK")
_SECRET_NAME = re.compile(r"(^|_)(TOKEN|SECRET|PASSWORD|PASSWD|PASS|KEY|APIKEY|CREDENTIALS?)$", re.I)


def sounds_secret(name: str) -> bool:
    return bool(_SECRET_NAME.search(name))


@dataclass
class Variables:
    plain: dict[str, str]
    secret: dict[str, str] = field(default_factory=dict)
    """Those of the files that are listed under `secrets`, or sound like one."""
    findings: list[Finding] = field(default_factory=list)


def variables_of(spec: Workload, defaults: dict[str, str], origin: Origin, root: Path) -> Variables:
    found = Variables(dict(defaults))
    for name, setting in _settings(spec, origin, root, found.findings).items():
        if name in _OF_A_NODE:
            cause = f"{name} is left out: gpuyard sets it for each node."
            found.findings.append(Finding("unsupported", "warning", setting.file, setting.line, cause, "Remove it."))
        elif name in spec.env:
            continue
        elif setting.text and (name in spec.secrets or sounds_secret(name)):
            found.secret[name] = setting.text
            found.plain.pop(name, None)
        elif name not in spec.secrets:
            found.plain[name] = setting.value
    found.plain |= spec.env
    try:
        shell.in_export_order(found.plain)
    except CycleError as error:
        cause = f"These variables refer to each other in a circle: {' -> '.join(error.args[1])}."
        found.findings.append(origin.at("env").error("invalid-value", cause, "Write one of them out in full."))
        found.plain = {}
    return found


def _settings(spec: Workload, origin: Origin, root: Path, findings: list[Finding]) -> dict[str, Setting]:
    settings: dict[str, Setting] = {}
    for index, written in enumerate(spec.env_file):
        try:
            if not (path := local_path(root, written)).is_file():
                fix = "Correct the path. It starts from the project's folder, where Pulumi.yaml is."
                raise InputError(origin.at("env_file", index).error("missing-file", f"There is no {shown(path)}.", fix))
            settings |= read_env_file(path)
        except InputError as error:
            findings += error.findings
    return settings

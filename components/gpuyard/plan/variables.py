"""A workload's variables: its cluster's, those of its .env files, and its own."""

import re
from collections.abc import Mapping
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
_SECRET_NAME = re.compile(
    r"SECRET|PASSWORD|PASSWD|PASSPHRASE|(TOKEN|APIKEY|(^|_)(PASS|PAT|KEY|CREDENTIALS?)|_PWD)\d*$", re.I
)
_URL_WITH_PASSWORD = re.compile(r"://[^/@\s]*:[^/@\s]+@")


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
    settings = _settings(spec, origin, root, found.findings)
    for name, setting in settings.items():
        if name in _OF_A_NODE:
            cause = f"{name} is left out: gpuyard sets it for each node."
            found.findings.append(Finding("unsupported", "warning", setting.file, setting.line, cause, "Remove it."))
        elif name in spec.env:
            continue
        elif setting.text and (name in spec.secrets or _is_secret(name, setting)):
            if (value := _spelled_out(name, settings)) is None:
                cause = f"{name} is a secret, so its `$` is passed on as text: the .env files don't say what it is."
                fix = "Put the value in single quotes, or write it out. If it is no secret, move it to `env`."
                found.findings.append(Finding("unexpanded-value", "warning", setting.file, setting.line, cause, fix))
            found.secret[name] = value or setting.text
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


def _is_secret(name: str, setting: Setting) -> bool:
    # `${HOME}/key.json` only says where one is.
    if setting.value.startswith("${HOME}/"):
        return False
    return sounds_secret(name) or bool(_URL_WITH_PASSWORD.search(setting.text))


def _spelled_out(name: str, settings: Mapping[str, Setting]) -> str | None:
    """Nothing expands a secret on the cluster, so it can refer only to what the files hold."""
    if name not in settings:
        return None
    others = {other: setting for other, setting in settings.items() if other != name}
    texts = [_spelled_out(p.name, others) if isinstance(p, shell.Variable) else p for p in settings[name].parts]
    return None if None in texts else "".join(map(str, texts))


def _settings(spec: Workload, origin: Origin, root: Path, findings: list[Finding]) -> dict[str, Setting]:
    settings: dict[str, Setting] = {}
    for index, written in enumerate(spec.env_file):
        try:
            if not (path := local_path(root, written)).is_file():
                fix = "Correct the path. It starts from the project's folder, where Pulumi.yaml is."
                raise InputError(origin.at("env_file", index).error("missing-file", f"There is no {shown(path)}.", fix))
            settings = read_env_file(path, settings)
        except InputError as error:
            findings += error.findings
    return settings

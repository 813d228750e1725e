"""A workload's variables: its cluster's, those of its .env files, and its own."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

from gpuyard import shell
from gpuyard.findings import Finding, InputError, Origin
from gpuyard.plan.build_inputs import FIX_THE_PATH, local_path
from gpuyard.plan.model import Plan
from gpuyard.spec import ceilings
from gpuyard.spec.env_file import Setting, read_env_file, too_long
from gpuyard.spec.text_file import is_file, shown
from gpuyard.spec.workloads import Workload

# Every node gets the same file, so these would give all nodes the same rank.
_PER_NODE_VARIABLES = ("MASTER_ADDR", "MASTER_PORT", "NODE_RANK", "NNODES", "WORLD_SIZE", "RANK", "LOCAL_RANK")
_SECRET_NAME = re.compile(
    r"SECRET|PASSWORD|PASSWD|PASSPHRASE|(TOKEN|APIKEY|(^|_)(PASS|PAT|KEY|CREDENTIALS?)|_PWD)\d*$", re.I
)
_URL_WITH_PASSWORD = re.compile(r"://[^/@\s:]*:[^/@\s]+@")


def sounds_secret(name: str) -> bool:
    return bool(_SECRET_NAME.search(name))


@dataclass
class Variables:
    plain: dict[str, str]
    secret: dict[str, str] = field(default_factory=dict)
    """The variables from .env files that are listed under `secrets`, or look like secrets."""
    findings: list[Finding] = field(default_factory=list)


@dataclass
class _Files:
    settings: dict[str, Setting] = field(default_factory=dict)
    expanded: dict[str, str] = field(default_factory=dict)
    missing: dict[int, Path] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)


def variables_of(plan: Plan, spec: Workload, defaults: dict[str, str], origin: Origin) -> Variables:
    files = plan.once(("env_file", spec.env_file), lambda: _read(plan.stack.file.root, spec.env_file))
    found = Variables(dict(defaults), findings=list(files.findings))
    for index, path in files.missing.items():
        cause = f"There is no {shown(path)}."
        found.findings.append(origin.at("env_file", index).error("missing-file", cause, FIX_THE_PATH))
    for name, setting in files.settings.items():
        if name in _PER_NODE_VARIABLES:
            cause = f"{name} is left out: gpuyard sets it for each node."
            found.findings.append(Finding("unsupported", "warning", setting.file, setting.line, cause, "Remove it."))
        elif name in spec.env:
            continue
        elif setting.text and (name in spec.secrets or _is_secret(name, setting)):
            if (value := files.expanded.get(name)) is None:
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
    # `${HOME}/key.json` is the path of a secret, and not a secret.
    if setting.value.startswith("${HOME}/"):
        return False
    return sounds_secret(name) or bool(_URL_WITH_PASSWORD.search(setting.text))


def _expanded(settings: Mapping[str, Setting]) -> dict[str, str]:
    """Expands references here, since nothing expands a secret on the cluster. Only the files supply values."""
    order = TopologicalSorter({name: setting.references for name, setting in settings.items()})
    # Variables in a cycle never become ready, so they are left out.
    with suppress(CycleError):
        order.prepare()
    texts: dict[str, str] = {}
    total = 0
    while ready := order.get_ready():
        for name in ready:
            if name in settings and settings[name].references <= texts.keys():
                pieces = [texts[p.name] if isinstance(p, shell.Variable) else p for p in settings[name].parts]
                if (total := total + sum(map(len, pieces))) > ceilings.VARIABLES:
                    raise InputError(too_long(name, settings[name].file, settings[name].line))
                texts[name] = "".join(pieces)
        order.done(*ready)
    return texts


def _read(root: Path, names: Sequence[str]) -> _Files:
    files = _Files()
    for index, written in enumerate(names):
        try:
            if is_file(path := local_path(root, written)):
                files.settings = read_env_file(path, files.settings)
            else:
                files.missing[index] = path
        except InputError as error:
            files.findings += error.findings
    try:
        files.expanded = _expanded(files.settings)
    except InputError as error:
        return _Files(missing=files.missing, findings=[*files.findings, *error.findings])
    return files

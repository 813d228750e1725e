"""Collects what `check` and `render` say of a stack, before or after a change."""

import json
import os
import subprocess
import sys
from contextlib import chdir, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from gpuyard.findings import Finding, GpuyardError, errors_in
from gpuyard.offline import render_offline
from gpuyard.plan.build_inputs import inputs_hash, local_path
from gpuyard.plan.model import Plan
from gpuyard.review.git import Change
from gpuyard.review.model import Costs
from gpuyard.review.touched import SOURCE
from gpuyard.rules import RULES
from gpuyard.rules.cost import Cost, cost_of
from gpuyard.spec.text_file import shown

_SECONDS_FOR_A_COMMAND = 120


@dataclass(frozen=True)
class Snapshot:
    findings: list[Finding] = field(default_factory=list)
    costs: Costs = field(default_factory=dict)
    files: dict[str, str] | None = field(default_factory=dict)
    """This is None if the stack is too faulty to render."""
    images: dict[str, str] = field(default_factory=dict)
    """This has the hash of each image's build inputs."""
    absent: list[str] = field(default_factory=list)
    """These .env files are missing because Git doesn't hold them, which is no fault of the change."""


def snapshot_of(plan: Plan | None, change: Change) -> Snapshot:
    if plan is None:
        return Snapshot()
    root = plan.stack.file.root
    with chdir(root):
        named = {local_path(root, name) for workload in plan.workloads for name in workload.spec.env_file}
        absent = sorted(shown(p) for p in named if not p.exists() and change.ignores(Path(os.path.relpath(p, root))))
        excused = {f"There is no {name}." for name in absent}
        findings = [finding for finding in plan.findings if finding.message not in excused]
        files, images = None, {}
        try:
            # A site's rule can be waived, so what breaks one can still be rendered.
            if all(error.rule in RULES for error in errors_in(findings)):
                images = {name: inputs_hash(image.spec, root) for name, image in plan.stack.images.items()}
                files = render_offline(plan)
        except GpuyardError as error:
            findings.append(Finding("file", "error", shown(plan.stack.file.path), None, error.cause, error.fix))
    return Snapshot(findings, {w.full_name: cost_of(w) for w in plan.workloads}, files, images, absent)


def with_base_gpuyard(snapshot: Snapshot, stack: str, base_root: Path) -> Snapshot | None:
    """Runs the base commit's gpuyard, for a change such as a new price in a profile. Returns None if it fails."""

    def gpuyard(*arguments: str) -> bytes:
        command = [sys.executable, "-P", "-c", "from gpuyard.cli.main import main; main()", *arguments, "-s", stack]
        env = os.environ | {"PYTHONPATH": str(base_root / SOURCE)}
        return subprocess.run(
            command, cwd=base_root, env=env, capture_output=True, check=True, timeout=_SECONDS_FOR_A_COMMAND
        ).stdout

    with suppress(subprocess.SubprocessError), TemporaryDirectory() as out:
        workloads = json.loads(gpuyard("check", "--json"))["workloads"]
        gpuyard("render", "--out", out)
        costs = {f"{w['name']}@{w['cluster']}": w["cost"] and Cost(**w["cost"]) for w in workloads}
        files = {str(path.relative_to(out)): path.read_bytes().decode() for path in Path(out).glob("*/*")}
        return replace(snapshot, costs=costs, files=files)
    return None

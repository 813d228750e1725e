"""The values of a stack's secrets: from its encrypted config, or else from variables of the same names."""

import json
import os
from collections.abc import Iterator

import pulumi

from gpuyard.findings import InputError, Origin
from gpuyard.plan.model import Plan
from gpuyard.spec.include import PREFIX


def _needed(plan: Plan) -> Iterator[tuple[str, Origin]]:
    for workload in plan.workloads:
        for index, name in enumerate(workload.spec.secrets):
            if name not in workload.file_secrets:
                yield name, workload.origin.at("secrets", index)
    for registry in plan.registries_in_use():
        if registry.spec.password_secret:
            yield registry.spec.password_secret, registry.origin.at("password_secret")


def read_secrets(plan: Plan) -> dict[str, str]:
    """Plain values. Whoever hands one to a resource wraps it with `Output.secret`."""
    stored = json.loads(pulumi.runtime.get_config(f"{PREFIX}secrets") or "{}") or {}
    values, missing = {}, []
    for name, origin in _needed(plan):
        if value := stored.get(name) or os.environ.get(name):
            values[name] = str(value)
        else:
            fix = f"Run `pulumi config set --secret --path {PREFIX}secrets.{name}`, or export {name}."
            missing.append(origin.error("missing-secret", f"The secret {name} has no value.", fix))
    if missing:
        raise InputError(*missing)
    return values

"""The values of a stack's secrets: from its encrypted config, or else from variables of the same names."""

import json
import os
from collections.abc import Collection, Iterator, Mapping
from typing import cast

import pulumi

from gpuyard.execution.in_container import secrets_file
from gpuyard.findings import InputError, Origin
from gpuyard.plan.left_out import is_offline
from gpuyard.plan.model import Plan
from gpuyard.spec.base import STAND_IN
from gpuyard.spec.include import PREFIX
from gpuyard.spec.stack import command_to_set


def _needed(plan: Plan, have_passwords: Collection[str]) -> Iterator[tuple[str, Origin]]:
    for workload in plan.workloads:
        for index, name in enumerate(workload.spec.secrets):
            if name not in workload.own_secrets:
                yield name, workload.origin.at("secrets", index)
        yield from ((name, data.origin) for data in workload.data for name in data.spec.secrets)
    for registry in plan.registries_in_use():
        if registry.spec.password_secret and registry.name not in have_passwords:
            yield registry.spec.password_secret, registry.origin.at("password_secret")


def read_secrets(plan: Plan, have_passwords: Collection[str]) -> dict[str, str]:
    """The values are plain text. Whoever hands one to a resource wraps it with `Output.secret`."""
    stored = json.loads(pulumi.runtime.get_config(f"{PREFIX}secrets") or "{}") or {}
    values, missing = {}, []
    for name, origin in _needed(plan, have_passwords):
        if value := stored.get(name) or os.environ.get(name) or (is_offline() and STAND_IN):
            values[name] = str(value)
        else:
            fix = f"Run {command_to_set(name)}, or export {name}."
            missing.append(origin.error("missing-secret", f"The secret {name} has no value.", fix))
    if missing:
        raise InputError(*missing)
    return values


def resolved(values: Mapping[str, pulumi.Input[str]]) -> pulumi.Output[dict[str, str]]:
    return cast("pulumi.Output[dict[str, str]]", pulumi.Output.from_input(dict(values)))


def as_secret_file(values: Mapping[str, pulumi.Input[str]]) -> pulumi.Output[str]:
    """Returns the text of a workload's file of secrets."""
    return pulumi.Output.secret(resolved(values).apply(secrets_file))

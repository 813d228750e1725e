"""The policy pack. A policy has one enforcement level, so errors and warnings each get a policy of their own."""

import io
import os
import sys
from collections.abc import Sequence

from pulumi_policy import (
    EnforcementLevel,
    Policy,
    PolicyConfigSchema,
    PolicyPack,
    ReportViolation,
    ResourceValidationArgs,
    ResourceValidationPolicy,
    StackValidationArgs,
    StackValidationPolicy,
)

from gpuyard import pulumi_internals
from gpuyard.findings import Severity
from gpuyard.orphans import when_orphaned
from gpuyard.policy.inputs import Resource, plain
from gpuyard.policy.judge import Judge

_LEVELS = {"error": EnforcementLevel.MANDATORY, "warning": EnforcementLevel.ADVISORY}
_SITE = {
    "type": ["string", "object", "array"],
    "description": "A profile that no stack can weaken: its name, its path or its keys, or a list of those.",
}


def _of_resources(judge: Judge, name: str, description: str, severity: Severity) -> ResourceValidationPolicy:
    # The policy for errors is the first that Pulumi calls, so its config serves all four.
    has_config = severity == "error"

    def validate(args: ResourceValidationArgs, report: ReportViolation) -> None:
        if has_config:
            judge.config = plain(args.get_config())
        provider = plain(args.provider.props) if args.provider else {}
        for verdict in judge.of_resource(
            args.urn, Resource(args.resource_type, args.name, plain(args.props), provider)
        ):
            if verdict.severity == severity:
                report(verdict.text, None)

    schema = PolicyConfigSchema({"site": _SITE}) if has_config else None
    return ResourceValidationPolicy(name, description, validate, _LEVELS[severity], schema)


def _of_the_stack(judge: Judge, name: str, description: str, severity: Severity) -> StackValidationPolicy:
    def validate(_: StackValidationArgs, report: ReportViolation) -> None:
        for verdict in judge.of_stack():
            if verdict.severity == severity:
                report(verdict.text, verdict.urn)

    return StackValidationPolicy(name, description, validate, _LEVELS[severity])


def serve(policies: Sequence[Policy] = ()) -> None:
    """`policies` are a group's own, which run after gpuyard's. One that names no enforcement level is mandatory."""
    # The SDK prints its port and never flushes it, so Pulumi would wait for ever.
    sys.stdout = io.TextIOWrapper(io.FileIO(sys.stdout.fileno(), "w", closefd=False), write_through=True)
    when_orphaned(lambda: os._exit(1))
    pulumi_internals.keep_stack_config()
    judge = Judge()
    PolicyPack(
        name="gpuyard",
        policies=[
            _of_resources(judge, "site-rules", "Workloads keep to their site's rules.", "error"),
            _of_resources(judge, "site-advice", "What the site allows at a price, and what is waived.", "warning"),
            _of_the_stack(judge, "site-totals", "What `up` starts fits the quota and the budget.", "error"),
            _of_the_stack(judge, "site-totals-advice", "So do the jobs that are only declared.", "warning"),
            *policies,
        ],
        enforcement_level=EnforcementLevel.MANDATORY,
    )

"""The pack: one policy for the rules that refuse, and one for those that warn."""

import json
import os
from typing import Any

import pulumi_policy.policy
from pulumi_policy import (
    EnforcementLevel,
    PolicyConfigSchema,
    PolicyPack,
    ReportViolation,
    ResourceValidationArgs,
    ResourceValidationPolicy,
)

from gpuyard import rules
from gpuyard.findings import GpuyardError
from gpuyard.policy.requests import requests_of

_SITE = {"type": "string", "description": "A built-in profile or the path of one, enforced on every resource."}


def _violations(args: ResourceValidationArgs) -> list[rules.Violation]:
    asked = requests_of(args.resource_type, args.props, args.get_config())
    return list(dict.fromkeys(found for request, limits in asked for found in rules.check_request(request, limits)))


def _policy(name: str, description: str, severity: str) -> ResourceValidationPolicy:
    def validate(args: ResourceValidationArgs, report: ReportViolation) -> None:
        try:
            for found in _violations(args):
                if found.severity == severity:
                    report(f"[{found.rule}] {args.name} {found.message}\n  fix: {found.fix}", None)
        except (GpuyardError, ValueError) as error:
            report(f"The rules can't be applied: {error}", None)

    level = EnforcementLevel.MANDATORY if severity == "error" else EnforcementLevel.ADVISORY
    return ResourceValidationPolicy(name, description, validate, level, PolicyConfigSchema({"site": _SITE}))


def _receive_stack_config() -> None:
    """Older CLIs put the stack's config in the environment. Newer ones send it in a call that the SDK drops."""
    servicer: Any = pulumi_policy.policy._PolicyAnalyzerServicer
    configure = servicer.ConfigureStack

    def keep_config(self: Any, request: Any, context: Any) -> Any:
        os.environ["PULUMI_CONFIG"] = json.dumps(dict(request.config))
        return configure(self, request, context)

    servicer.ConfigureStack = keep_config


def serve() -> None:
    _receive_stack_config()
    PolicyPack(
        name="gpuyard",
        policies=[
            _policy("site-rules", "Workloads keep to their site's ratios and queue limits.", "error"),
            _policy("site-advice", "Workloads that the site allows, at a price.", "warning"),
        ],
    )

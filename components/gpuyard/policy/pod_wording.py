"""Rewords a finding in Kubernetes' terms, for an object that did not come from a stack file."""

import re
from dataclasses import replace

from gpuyard.backends.kubernetes.quantities import quantity
from gpuyard.rules.violation import Violation, in_words
from gpuyard.spec.units import parse_duration, parse_memory

_SETTING = re.compile(r"Set `(cpus|memory|gpus|nodes|time): (\d[^`:]*)`(, or remove `\w+` to get that)?")
_IN_A_SECRET = "Put it in a Secret, and name that under `valueFrom.secretKeyRef`."


def in_terms_of(kind: str, found: Violation) -> Violation:
    def setting(match: re.Match[str]) -> str:
        key, value = match[1], match[2]
        if key == "time":
            return f"Set `activeDeadlineSeconds: {parse_duration(value)}`"
        if key == "nodes":
            return f"Set `{'parallelism' if kind.endswith('Job') else 'replicas'}: {value}`"
        if key == "gpus":
            return f"Give its containers {in_words('gpus', int(value))} in all"
        amount = f"cpu: {value}" if key == "cpus" else f"memory: {quantity(parse_memory(value))}"
        return f"Give its containers `{amount}` in all"

    fix = _IN_A_SECRET if found.rule == "token-in-env" else _SETTING.sub(setting, found.fix)
    return replace(found, message=found.message.replace("is a Deployment", f"is a {kind}"), fix=fix)

"""Keeps secrets out of a review, which more people can read than can read the stack."""

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace

from gpuyard.plan.model import Plan
from gpuyard.review.credentials import SECRET_VARIABLES
from gpuyard.review.model import StackReview
from gpuyard.rules.hygiene import typed_tokens, without_tokens

_MASK = "[secret]"
# Anything shorter is in every script by chance, and masking it there would give it away.
_SHORTEST, _SHORTEST_PIECE = 4, 8
_CHANGED_BY_QUOTING = re.compile(r"""[\s'"\\$`]+""")
_QUERY = re.compile(r"(\?)\S+")
_KEY_BODY = re.compile(r"(?s)(?<=PRIVATE KEY-----)[\sA-Za-z0-9+/=\\]{40,}")


def _environments(value: object, key: str = "") -> Iterator[Mapping[str, object]]:
    if isinstance(value, Mapping):
        yield from [value] * (key in ("env", "build_env", "build_args"))
        for name, item in value.items():
            yield from _environments(item, name)


class Secrets:
    def __init__(self) -> None:
        self._texts: set[str] = set()
        self._add_tokens(os.environ)
        for name in SECRET_VARIABLES:
            self.add(*re.findall(r"[\w+/=.-]{32,}", os.environ.get(name, "")))

    def add(self, *values: str) -> None:
        for value in values:
            pieces = [piece for piece in _CHANGED_BY_QUOTING.split(value) if len(piece) >= _SHORTEST_PIECE]
            self._texts.update(text for text in (value.strip(), *pieces) if len(text) >= _SHORTEST)

    def _add_tokens(self, variables: Mapping[str, str]) -> None:
        self.add(*(variables[found.key.partition(".")[2]] for found in typed_tokens(variables, "env")))

    def add_those_of(self, plan: Plan) -> None:
        names = [registry.spec.password_secret or "" for registry in plan.stack.registries.values()]
        for workload in plan.workloads:
            names += workload.spec.secrets
            self.add(*map(str, workload.own_secrets.values()))
            self._add_tokens(workload.env)
        self.add(*(os.environ.get(name, "") for name in names))
        # A faulty workload is not in the plan, but its keys are shown.
        for variables in _environments(plan.stack.config):
            self._add_tokens({name: str(value) for name, value in variables.items()})

    def mask(self, text: str) -> str:
        text = _QUERY.sub(rf"\1{_MASK}", text) if text.startswith("url: ") else text
        for secret in sorted((secret for secret in self._texts if secret in text), key=len, reverse=True):
            text = text.replace(secret, _MASK)
        return without_tokens(_KEY_BODY.sub(_MASK, text))

    def masked(self, review: StackReview) -> StackReview:
        """This must come before any escaping, which would keep a secret from being recognised."""
        mask = self.mask
        return replace(
            review,
            findings=[replace(found, message=mask(found.message), fix=mask(found.fix)) for found in review.findings],
            waivers=[replace(waiver, reason=mask(waiver.reason)) for waiver in review.waivers],
            diffs=[replace(d, lines=mask("\n".join(d.lines)).split("\n")) if d.lines else d for d in review.diffs],
            steps=review.steps and [replace(step, name=mask(step.name)) for step in review.steps],
            keys=[replace(change, lines=list(map(mask, change.lines))) for change in review.keys],
            left_out=list(map(mask, review.left_out)),
        )

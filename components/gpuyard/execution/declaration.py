"""What a run was made of. It is the part of its record that is known when it is submitted, and holds no secret."""

import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, field, fields, replace
from pathlib import Path
from typing import Any, Self

from gpuyard import kinds, shell
from gpuyard.execution.needs import Artifacts
from gpuyard.plan import git, sweeps
from gpuyard.plan.build_inputs import local_path
from gpuyard.plan.model import ImageFile, Job
from gpuyard.rules import hygiene
from gpuyard.rules.cost import charging_of, cost_of, of_holding

HIDDEN = "[token]"
_SHOWN_ELSEWHERE = "cluster data run script args env image gpus nodes cpus memory time queue account array sweep submit"
_OF_THE_REQUEST = ("queue", "account", "nodes", "gpus", "gpu_model", "cpus", "memory_mib", "time_s")
_LONG_TIME_H = 1_000_000


@dataclass(frozen=True)
class Declaration:
    name: str
    stack: str
    command: str
    request: dict[str, Any]
    args: list[str] = field(default_factory=list)
    overrides: dict[str, str] = field(default_factory=dict)
    env: dict[str, str] = field(default_factory=dict)
    keys: dict[str, Any] = field(default_factory=dict)
    """These are the job's other keys."""
    image: str | None = None
    code: dict[str, Any] | None = None
    """This has its `source`, `hash`, `commit` and `dirty`, and its `path` on the cluster."""
    data: dict[str, dict[str, str]] = field(default_factory=dict)
    """This has each data set's `source` and `version`, and the `link` by which the run has it."""
    axes: list[dict[str, Any]] = field(default_factory=list)
    array: int | None = None
    only_points: list[int] = field(default_factory=list)
    price: dict[str, Any] | None = None
    """This has the `unit`, a point's cost `per_hour` and its `least_s`, and what the run costs `at_most`."""
    needs: dict[str, str] = field(default_factory=dict)
    """For each thing that it needs in the stack's folder, this has shell that succeeds if that is still there."""
    is_own: bool = False
    """Whether the run has an OUTPUT_DIR and a copy of the code to itself."""
    resumes: str | None = None
    token: str = ""
    parents: dict[str, str] = field(default_factory=dict)
    """This has the id of the run of each job that it came after."""
    hosts: list[str] = field(default_factory=list)

    def stored(self) -> str:
        return json.dumps({"format": 1, **asdict(self)})

    @classmethod
    def read(cls, text: str) -> Self | None:
        """Returns None for one that a full disk has cut short."""
        with suppress(ValueError, TypeError, AttributeError):
            known = {each.name for each in fields(cls)}
            return cls(**{key: value for key, value in json.loads(text).items() if key in known})
        return None

    @property
    def points(self) -> list[sweeps.Point]:
        """A job without an array or a sweep has none."""
        axes = [sweeps.Axis(**axis) for axis in self.axes]
        numbers = self.only_points or range(sweeps.count_of(axes, self.array) if axes or self.array else 0)
        return [sweeps.point_at(number, axes, self.array) for number in numbers]

    def with_data(self, versions: Mapping[str, str]) -> Self:
        return replace(self, data={name: each | {"version": versions[name]} for name, each in self.data.items()})

    def with_commit(self, root: Path) -> Self:
        """This is asked only at a submission, so that a commit changes nothing in Pulumi's state."""
        if not self.code:
            return self
        commit, dirty = git.commit_of(local_path(root, self.code["source"]))
        return replace(self, code=self.code | {"commit": commit, "dirty": dirty})


def declaration_of(job: Job, artifacts: Artifacts) -> Declaration:
    spec, own = job.spec, job.one_run
    command = job.script.text if job.script else own.written_command or spec.run or shell.join(spec.args or ())
    keys = spec.changed_keys(*(key for key in spec.written_keys() if key not in (*_SHOWN_ELSEWHERE.split(), "mounts")))
    keys |= {"mounts": [f"{m.source}:{m.target}" + ":ro" * m.read_only for m in spec.mounts]} if spec.mounts else {}
    needs, code = _needs(job, artifacts), None
    if spec.code:
        version = artifacts.code_version(job)
        made = artifacts.of(job).code if kinds.KINDS[job.cluster.spec.kind].runtime else None
        code = {"source": spec.code, "hash": version, "path": made and made.path}
    tokens = {found.key for found in hygiene.typed_tokens(job.env, "env")}
    shown = {
        "command": command,
        "args": list(own.arguments or (spec.args if job.script else None) or ()),
        "overrides": {key: HIDDEN if key in tokens else value for key, value in own.overrides.items()},
        "env": {name: HIDDEN if f"env.{name}" in tokens else value for name, value in job.env.items()},
        "keys": keys,
    }
    return Declaration(
        name=job.name,
        stack=str(job.identity),
        request={key: getattr(job.request, key) for key in _OF_THE_REQUEST},
        image=spec.image,
        code=code,
        data={
            data.name: {"source": data.spec.source, "version": artifacts.data_version(data), "link": link.path}
            for data, link in zip(job.data, artifacts.data(job), strict=True)
        },
        axes=[asdict(axis) for axis in sweeps.axes(spec)],
        array=spec.array,
        only_points=list(own.points),
        price=_price(job),
        needs=needs,
        **_without_tokens(shown),
    )


def _without_tokens(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_tokens(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_without_tokens, value))
    return hygiene.without_tokens(value) if isinstance(value, str) else value


def _needs(job: Job, artifacts: Artifacts) -> dict[str, str]:
    if not kinds.KINDS[job.cluster.spec.kind].runtime:
        return {}
    needs = artifacts.of(job)
    named = {"image": needs.image, "virtualenv": needs.venv, "environment": needs.environment, "secrets": needs.secrets}
    named |= {made.name: made for made in needs.data}
    tests = {f"{what} ({made.path})": made.presence_test(job) for what, made in named.items() if made}
    if isinstance(job.image, ImageFile):
        # Some sites mount their images only on compute nodes, so a missing folder proves nothing.
        path = shell.path(job.image.path)
        tests[f"image ({job.image.path})"] = f'{{ [ -e {path} ] || [ ! -d "$(dirname {path})" ]; }}'
    return tests


def _price(job: Job) -> dict[str, Any] | None:
    request, cluster = job.request, job.cluster.spec
    # A cost is rounded, so the rate is taken from that of a long time.
    long = of_holding(request, cluster, _LONG_TIME_H * 3600)
    if long is None or (charging := charging_of(request, cluster)) is None:
        return None
    most = cost_of(job)
    rate = {"per_hour": long.amount / _LONG_TIME_H, "least_s": charging.min_time or 0}
    return {"unit": long.unit, **rate, "at_most": most and most.amount}

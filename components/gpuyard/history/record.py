"""A run's record: what it was made of, joined to what became of it."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from typing import Any

from gpuyard.execution import rehearsal
from gpuyard.execution.declaration import Declaration
from gpuyard.execution.run import Attempt, Run, RunState
from gpuyard.findings import GpuyardError
from gpuyard.history.samples import Measured, read_samples
from gpuyard.interfaces.control import JobControl
from gpuyard.plan.sweeps import Point
from gpuyard.rules.cost import Cost
from gpuyard.storage.records import Details


@dataclass(frozen=True)
class PointOfRun:
    index: int
    point: Point
    state: RunState
    last: Attempt | None
    output: str | None


@dataclass(frozen=True)
class Record:
    control: JobControl
    run: Run
    made: Declaration | None
    """A run that was submitted by hand, or by the first release, has none."""

    @property
    def title(self) -> str:
        return f"{self.run.name}@{self.run.id}"

    @property
    def is_a_rehearsal(self) -> bool:
        return bool(self.made and rehearsal.VARIABLE in self.made.env)

    def declaration(self) -> Declaration:
        if self.made is None:
            cause = f"{self.title} has no record: it was submitted by hand or by an older gpuyard, or that was removed."
            raise GpuyardError(cause, f"`gpuyard run {self.run.name}` makes a run that has one.")
        return self.made

    @cached_property
    def details(self) -> Details:
        details = Details(self.run.digest)
        # On Kubernetes this takes a pod, and the rest of the record is worth having without one.
        with suppress(GpuyardError), self.control.record_folders([self.run] * bool(self.run.started)) as folders:
            for folder in folders if self.run.started else ():
                folder.add_details(self.run, details)
        return details

    @cached_property
    def measured(self) -> dict[tuple[int, int], Measured]:
        request = self.made.request if self.made else {}
        return {key: read_samples(text, request.get("gpus")) for key, text in sorted(self.details.samples.items())}

    @cached_property
    def points(self) -> list[PointOfRun]:
        """A run without an array or a sweep is one point, which has no values."""
        last, run = {attempt.point: attempt for attempt in self.run.attempts}, self.run
        if not (listed := self.made.points if self.made else []):
            return [PointOfRun(0, Point({}, ""), run.state, last.get(0), run.output)]
        return [
            PointOfRun(
                n, point, self._state_of(last.get(n)), last.get(n), run.output and f"{run.output}/{point.folder}"
            )
            for n, point in enumerate(listed)
        ]

    def _state_of(self, attempt: Attempt | None) -> RunState:
        state = self.run.state
        if state == "succeeded" or (attempt and attempt.exit_code == 0):
            return "succeeded"
        if attempt and attempt.exit_code and not (state == "cancelled" and attempt.exit_code > 128):
            return "failed"
        return "queued" if self.run.is_live and not attempt else state

    def seconds(self, since: float = 0) -> list[float]:
        return [each.until - max(each.started, since) for each in self.run.attempts if each.until >= since]

    def gpu_hours(self, since: float = 0) -> float | None:
        gpus = self.made.request["gpus"] * self.made.request["nodes"] if self.made else self.run.gpus
        return None if gpus is None else gpus * sum(self.seconds(since)) / 3600

    def cost(self, since: float = 0) -> Cost | None:
        """It has the prices of the day on which the run was submitted."""
        if not (price := self.made and self.made.price):
            return None
        hours = sum(max(seconds, price["least_s"]) for seconds in self.seconds(since)) / 3600
        return Cost(hours * price["per_hour"], price["unit"])

    def fields(self) -> dict[str, Any]:
        run, made, cost = self.run, self.made, self.cost()
        code = {key: made.code.get(key) for key in ("hash", "commit", "dirty")} if made and made.code else None
        nodes = [node for each in run.attempts for node in each.nodes] or [each.node for each in self.measured.values()]
        packages, has_points = self.details.packages, bool(made and made.points)
        return {
            "name": run.name,
            "cluster": self.control.cluster.name,
            **{key: getattr(run, key) for key in ("id", "state", "reason", "exit_code")},
            **{key: as_date(getattr(run, key)) for key in ("submitted", "started", "ended")},
            **{key: getattr(made, key, None) for key in ("command", "args", "overrides", "resumes")},
            "after": made and made.parents,
            "code": code,
            "data": made and {name: {k: each[k] for k in ("source", "version")} for name, each in made.data.items()},
            "image": {"name": made.image, "digest": self.details.digest} if made and made.image else None,
            "environment": {"packages": packages} if packages else None,
            **{key: getattr(made, key, None) for key in ("request", "env", "keys")},
            "nodes": list(dict.fromkeys(filter(None, nodes))),
            "gpu_models": sorted({gpu.model for each in self.measured.values() for gpu in each.gpus}) or None,
            "attempts": [self._attempt(each, has_points) for each in run.attempts],
            "points": list(map(_point, self.points)) if has_points else [],
            "output": run.output,
            "gpu_hours": rounded(self.gpu_hours()),
            "cost": cost
            and {
                "amount": rounded(cost.amount),
                "unit": cost.unit,
                "at_most": (self.declaration().price or {})["at_most"],
            },
        }

    def _attempt(self, attempt: Attempt, has_points: bool) -> dict[str, Any]:
        is_over = (
            attempt.exit_code is not None
            or not self.run.is_live
            or self.points[attempt.point * has_points].last is not attempt
        )
        times = {"started": as_date(attempt.started), "ended": as_date(attempt.until if is_over else None)}
        return {"point": attempt.point if has_points else None, **times, "exit_code": attempt.exit_code}


def _point(each: PointOfRun) -> dict[str, Any]:
    outcome = {"state": each.state, "exit_code": each.last.exit_code if each.last else None}
    return {"index": each.index, "values": each.point.values, **outcome, "output": each.output}


def as_date(seconds: int | None) -> str | None:
    return None if seconds is None else datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def rounded(amount: float | None) -> float | None:
    return None if amount is None else round(amount, 6)


def record_of(control: JobControl, run: Run) -> Record:
    made = control.declarations(run.name, run.id).get((run.name, run.id))
    return _joined(control, control.completed([run])[0], made)


def records_of(control: JobControl, names: Collection[str], with_former_jobs: bool = False) -> list[Record]:
    """Returns the oldest first. A run whose notes were purged is known by its record alone."""
    made = control.declarations(None if with_former_jobs or len(names) != 1 else next(iter(names)))
    names = {*names, *(name for name, _ in made if with_former_jobs)}
    runs = {(run.name, run.id): run for run in control.completed(control.runs_of(*sorted(names)) if names else [])}
    lost = sorted((key for key in made if key[0] in names and key not in runs), key=lambda key: (len(key[1]), key))
    only_records = (Record(control, Run(*key, "unknown", "only its record is left"), made[key]) for key in lost)
    return [*only_records, *(_joined(control, run, made.get(key)) for key, run in runs.items())]


def _joined(control: JobControl, run: Run, made: Declaration | None) -> Record:
    """A scheduler may have given the id out again."""
    return Record(control, run, made if made and run.token in (made.token, "") else None)

"""Finding, starting and cancelling a stack's runs in one namespace."""

import json
import time
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass

from gpuyard.backends.kubernetes import admission, names, records, run_manifests
from gpuyard.backends.kubernetes.kubectl import AlreadyExistsError, Kubectl, KubernetesObject, selector_text
from gpuyard.backends.kubernetes.records import Recorded, records_in
from gpuyard.backends.kubernetes.run_state import ObservedRun, Warnings, runs_in
from gpuyard.backends.kubernetes.turns import Ceilings, Turns
from gpuyard.execution.launch import Launch
from gpuyard.execution.run import Run
from gpuyard.findings import GpuyardError

_CANCEL_WAIT_S = 30


@dataclass(frozen=True)
class Runs:
    kubectl: Kubectl
    stack_label: str

    def _selector(self, jobs: Collection[str]) -> str:
        return f"{selector_text({names.STACK_LABEL: self.stack_label})},{names.WORKLOAD_LABEL} in ({','.join(jobs)})"

    def listing(self, *jobs: str) -> list[KubernetesObject]:
        return self.kubectl.get("jobs,pods,configmaps", self._selector(jobs)) if jobs else []

    def recorded(self, name: str | None = None, run_id: str | None = None) -> list[Recorded]:
        labels = {names.STACK_LABEL: self.stack_label, names.ROLE_LABEL: records.ROLE}
        labels |= {key: value for key, value in ((names.WORKLOAD_LABEL, name), (names.RUN_LABEL, run_id)) if value}
        return records_in(self.kubectl.get("configmaps", selector_text(labels)))

    def observe(self, *jobs: str) -> list[ObservedRun]:
        return runs_in(self.listing(*jobs))

    def observe_one(self, run: Run) -> ObservedRun | None:
        which = f"{names.RUN_LABEL}={run.id}" if run.id.isdigit() else f"!{names.RUN_LABEL}"
        found = runs_in(self.kubectl.get("jobs,pods", f"{self._selector([run.name])},{which}"))
        return next((each for each in found if each.id == run.id), None)

    def warnings(self) -> Warnings:
        """Reads the namespace's warning events, which are the only sign of a full quota."""
        events = []
        with suppress(GpuyardError):
            events = self.kubectl.get("events", "--field-selector=type=Warning")
        events.sort(key=lambda event: int(event["metadata"]["resourceVersion"]))
        return {event["involvedObject"].get("uid"): event.get("message", "").strip() for event in events}

    def judged(self, found: Sequence[ObservedRun]) -> list[Run]:
        runs = [run.verdict() for run in found]
        if any(run.state == "queued" for run in runs):
            warnings = self.warnings()
            return [run.verdict(warnings) for run in found]
        return runs

    def submit(
        self, cron_job: KubernetesObject, launch: Launch, ceilings: Ceilings, versions: Sequence[str] = ()
    ) -> str:
        """A job with `versions` is submitted once, even if the `up` that did so was killed."""
        listing = self.listing(name := launch.name, *launch.after)
        found = runs_in(listing)
        own = [run for run in found if run.name == name]
        if own and own[-1].verdict().token in versions and self._keep_if_whole(own[-1]):
            return own[-1].id
        parents = launch.parents_among(run.verdict() for run in found)
        template = cron_job["spec"]["jobTemplate"]
        turns = Turns(self.kubectl, self.stack_label, ceilings).of(f"`{name}`", template)
        needs_gate = run_manifests.needs_gate(cron_job, any(run.is_live for run in parents))
        held = needs_gate or bool(turns.ceilings)
        used = [*(run.id for run in own), *(each.key[1] for each in records_in(listing) if each.key[0] == name)]
        number = max((int(run_id) for run_id in used if run_id.isdigit()), default=0)
        made: list[KubernetesObject] = []
        while not made:
            points = run_manifests.points(cron_job, number := number + 1, held, launch, parents)
            first, *others = admission.fitted(self.kubectl, *points)
            # The first Job's name settles which of two submits gets the number.
            with suppress(AlreadyExistsError):
                made = self.kubectl.create(first)
        waits = {f"{run.name}@{run.id}": run.scheduler_ids for run in parents if run.is_live}
        try:
            self.kubectl.create(*others)
            queue = turns.queue_or_default(template["metadata"]["labels"].get(names.QUEUE_LABEL)) if held else ""
            if needs_gate or turns.take(points):
                gate = run_manifests.gate(cron_job, [*made, *others], waits, launch.even_if_failed, queue, turns.limits)
                self.kubectl.create(*admission.fitted(self.kubectl, *gate))
            else:
                for point in points if held else ():
                    turns.start(point["metadata"]["name"], queue)
        except (GpuyardError, KeyboardInterrupt):
            # Half a run would wait for ever, or pass for a whole one.
            with suppress(GpuyardError):
                self._delete(name, str(number))
            raise
        # A namespace whose quota of ConfigMaps is used up still gets its run.
        with suppress(GpuyardError):
            output = run_manifests.output_of(cron_job, number, launch)
            self.kubectl.create(records.config_map(cron_job, number, launch.record(parents), output))
        return str(number)

    def settle(self, name: str, token: str) -> str | None:
        run = next((run for run in self.observe(name) if run.verdict().token == token), None)
        return run.id if run and self._keep_if_whole(run) else None

    def _keep_if_whole(self, run: ObservedRun) -> bool:
        is_half_made = not run.is_whole and run.verdict().is_live
        if is_half_made:
            self._delete(run.name, run.id)
        return not is_half_made

    def _delete(self, name: str, number: str) -> None:
        self.kubectl.run("delete", "jobs", f"{self._selector([name])},{names.RUN_LABEL}={number}")

    def cancel(self, run: Run) -> None:
        """Deleting or suspending a Job deletes its pods and their logs. A pod whose deadline has passed stays."""
        if (seen := self.observe_one(run)) is None:
            return
        live = [point for point in seen.jobs if point.verdict({}).state in ("queued", "running")]
        mark = {"metadata": {"annotations": {names.CANCELLED_ANNOTATION: "true"}}}
        waiting = [point.name for point in live if not point.running]
        self._patch("jobs", waiting, mark | {"spec": {"parallelism": 0, "activeDeadlineSeconds": 1}})
        self._patch("jobs", [point.name for point in live if point.running], mark)
        pods = [pod["metadata"]["name"] for point in live for pod in point.running]
        self._patch("pods", pods, {"spec": {"activeDeadlineSeconds": 1}})
        deadline = time.monotonic() + _CANCEL_WAIT_S
        while time.monotonic() < deadline and (seen := self.observe_one(run)) and seen.verdict().is_live:
            time.sleep(0.5)

    def _patch(self, kind: str, objects: Sequence[str], patch: object) -> None:
        if not objects:
            return
        try:
            self.kubectl.run("patch", kind, *objects, "--type=merge", f"--patch={json.dumps(patch)}")
        except GpuyardError as error:
            # Stopping one node makes Kubernetes delete the others.
            if "(NotFound)" not in error.cause:
                raise

"""The state of runs, from one listing of Jobs and pods."""

import time
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from gpuyard.backends.kubernetes import names, pod_agent
from gpuyard.backends.kubernetes.kubectl import KubernetesObject
from gpuyard.backends.kubernetes.ownership import annotation, label
from gpuyard.backends.kubernetes.run_manifests import (
    OUTPUT_ANNOTATION,
    POINTS_ANNOTATION,
    SUBMITTED_ANNOTATION,
    WAITS_ANNOTATION,
)
from gpuyard.execution.run import PARENT_FAILED, TIME_LIMIT, Attempt, Run, Verdict, failure_on, progress_of, with_doubt

Warnings = Mapping[str, str]
"""This maps an object's uid to the latest warning among its events."""
_DOUBT = "\ndoubt: "
_RESULTS_HINT = " If that is the results volume, see the cluster's `results`."


def condition(item: KubernetesObject, kind: str, status: str = "True") -> KubernetesObject:
    found = item.get("status", {}).get("conditions", [])
    return next((each for each in found if (each["type"], each["status"]) == (kind, status)), {})


def rank_of(pod: KubernetesObject) -> int:
    return int(annotation(pod, names.RANK_ANNOTATION) or 0)


def phase_of(pod: KubernetesObject) -> str:
    return str(pod.get("status", {}).get("phase", "Pending"))


def _states(pod: KubernetesObject, kind: str) -> list[KubernetesObject]:
    status = pod.get("status", {})
    containers = [*status.get("initContainerStatuses", []), *status.get("containerStatuses", [])]
    # A sidecar is stopped when the job ends, and its status then says nothing of the job.
    sidecars = [each["name"] for each in pod.get("spec", {}).get("initContainers", []) if each.get("restartPolicy")]
    counted = (each for each in containers if kind == "waiting" or each.get("name") not in sidecars)
    return [each["state"][kind] for each in counted if kind in each.get("state", {})]


def has_log(pod: KubernetesObject) -> bool:
    return any(each.get("containerID") for each in pod.get("status", {}).get("containerStatuses", []))


@dataclass(frozen=True)
class Point:
    """One point of a run is a Job, with its pods in the order of their ranks."""

    job: KubernetesObject
    pods: list[KubernetesObject]
    earlier: Sequence[KubernetesObject] = ()
    """These pods ended before a restart, and are still there."""

    @property
    def name(self) -> str:
        return str(self.job["metadata"]["name"])

    @property
    def number(self) -> int:
        return int(label(self.job, names.POINT_LABEL) or 0)

    @property
    def nodes(self) -> int:
        return int(self.job["spec"].get("completions", 1))

    @property
    def running(self) -> list[KubernetesObject]:
        return [pod for pod in self.pods if phase_of(pod) == "Running"]

    @property
    def is_held(self) -> bool:
        return pod_agent.is_held(self.job)

    @property
    def restarts(self) -> int:
        """This counts one that is still to come."""
        failures = self.job.get("status", {}).get("failed", 0) if label(self.job, names.ROLE_LABEL) == "node" else 0
        return int(min(failures, self.job["spec"].get("backoffLimit", 0)))

    @property
    def main(self) -> KubernetesObject:
        return dict(self.job["spec"].get("template", {}).get("spec", {}).get("containers", [{}])[0])

    @property
    def gpus(self) -> int:
        """Any resource that has a vendor's domain is taken for its GPUs."""
        limits = self.main.get("resources", {}).get("limits", {})
        return self.nodes * sum(int(amount) for name, amount in limits.items() if "/" in name)

    def attempt(self) -> Attempt | None:
        """Once its pods are gone, the Job's own times stand for theirs."""
        status, verdict = self.job.get("status", {}), self.verdict({})
        states = [
            state
            for pod in (*self.earlier, *self.pods)
            for kind in ("running", "terminated")
            for state in _states(pod, kind)
        ]
        has_ended = verdict.state in ("succeeded", "failed")
        begun = _times(state.get("startedAt") for state in states) or _times([status.get("startTime")] * has_ended)
        if not begun:
            return None
        ends = _times(state.get("finishedAt") for state in states)
        ends = ends or _times(each.get("lastTransitionTime") for each in status.get("conditions", []))
        until = int(time.time()) if self.running else max(ends, default=0)
        code = None if self.running or verdict.state == "queued" else verdict.exit_code
        nodes = tuple(pod["spec"].get("nodeName", "") for pod in self.pods)
        return Attempt(self.number, min(begun), max(until, min(begun)), code, nodes)

    def verdict(self, warnings: Warnings) -> Verdict:
        if condition(self.job, "Complete"):
            return Verdict("succeeded", None, 0)
        if annotation(self.job, names.CANCELLED_ANNOTATION):
            return Verdict("running", "it is being cancelled") if self.running else Verdict("cancelled")
        if condition(self.job, "Failed") and not self.running:
            return self._failure()
        if self.restarts and not condition(self.job, "FailureTarget"):
            again = f"restart {self.restarts} of {self.job['spec']['backoffLimit']}"
            has_begun = self.running or any(phase_of(pod) == "Succeeded" for pod in self.pods)
            return (
                Verdict("running", again)
                if has_begun
                else Verdict("queued", self._obstacle(warnings) or f"waiting for {again}")
            )
        started = [pod for pod in self.pods if phase_of(pod) != "Pending"]
        if len(started) >= self.nodes or condition(self.job, "FailureTarget") or self.job["status"].get("succeeded"):
            return Verdict("running")
        return Verdict("queued", self._obstacle(warnings))

    def _obstacle(self, warnings: Warnings) -> str | None:
        if self.job["spec"].get("suspend"):
            queue = label(self.job, names.QUEUE_LABEL)
            return f"waiting for the queue {queue} to admit it" if not self.is_held else "its Job is suspended"
        if len(self.pods) < self.nodes and (refusal := warnings.get(self.job["metadata"]["uid"])):
            return refusal.partition("is forbidden: ")[2] or refusal
        waits = (_pod_obstacle(pod, warnings) for pod in self.pods if phase_of(pod) == "Pending")
        return next(filter(None, waits), None)

    def _failure(self) -> Verdict:
        failed = [pod for pod in self.pods if phase_of(pod) == "Failed" and "deletionTimestamp" not in pod["metadata"]]
        if not failed:
            return Verdict("failed", "its pod is gone: it was preempted, evicted or deleted")
        pod = min(failed, key=lambda pod: [end.get("finishedAt") or "" for end in _states(pod, "terminated")][-1:])
        end = next((end for end in _states(pod, "terminated") if end["exitCode"]), {})
        # Process 1 leaves the word `time`, or the status, the rank and the machine of the first node that failed.
        note = end.get("message", "").partition(_DOUBT)[0].split()
        if note == ["time"] or pod["status"].get("reason") == "DeadlineExceeded":
            return Verdict("failed", TIME_LIMIT)
        if not end or pod["status"].get("reason"):
            return Verdict("failed", pod["status"].get("message", "its pod was stopped").strip())
        status, rank, node = end["exitCode"], rank_of(pod), pod["spec"].get("nodeName", "")
        detail = "it ran out of memory" if end.get("reason") == "OOMKilled" else None
        if len(note) == 3 and note[0].isdecimal() and note[1].isdecimal():
            status, rank, node = int(note[0]), int(note[1]), note[2]
        elif note:
            detail = " ".join(note)[-300:]
        causes = [failure_on(rank, node, status) if self.nodes > 1 else None, detail]
        return Verdict("failed", ": ".join(filter(None, causes)) or None, status)


def _pod_obstacle(pod: KubernetesObject, warnings: Warnings) -> str | None:
    if message := condition(pod, "PodScheduled", "False").get("message"):
        return f"no node can take it: {message}" + _RESULTS_HINT * ("unbound" in message)
    for waiting in _states(pod, "waiting"):
        if "Image" in waiting.get("reason", ""):
            return f"its image can't be pulled: {waiting.get('message', waiting['reason'])}"
        if waiting.get("message"):
            return str(waiting["message"])
    return warnings.get(pod["metadata"]["uid"])


@dataclass(frozen=True)
class ObservedRun:
    name: str
    id: str
    points: list[Point]
    gate: Point | None

    @property
    def jobs(self) -> list[Point]:
        return [*self.points, *filter(None, [self.gate])]

    def _point_verdict(self, point: Point, warnings: Warnings) -> Verdict:
        own = point.verdict(warnings)
        if not (self.gate and point.is_held and own.state == "queued"):
            return own
        gate = self.gate.verdict(warnings)
        room = next(
            filter(None, (annotation(each.job, pod_agent.ROOM_ANNOTATION) for each in self.points if each.is_held)),
            None,
        )
        if condition(self.gate.job, "Failed").get("reason") == "PodFailurePolicy":
            return Verdict("cancelled", PARENT_FAILED)
        if gate.state == "failed":
            cause = "the pod that was to start it failed, and needs python3 in the image or in `helper_image`"
            return Verdict("failed", f"{cause}: {gate.reason}")
        if gate.state == "queued" and gate.reason:
            return Verdict("queued", f"the pod that is to start it waits: {gate.reason}")
        if room:
            return Verdict("queued", f"waiting for its turn: {room}")
        parents = annotation(self.gate.job, WAITS_ANNOTATION)
        return Verdict("queued", f"waiting for {parents}" if parents else "waiting for its turn")

    def verdict(self, warnings: Warnings | None = None) -> Run:
        each = [self._point_verdict(point, warnings or {}) for point in self.points]
        expected = int(annotation(self.points[0].job, POINTS_ANNOTATION) or 1)
        order = ("running", "queued", "cancelled", "failed", "succeeded")
        found = min(each, key=lambda verdict: (order.index(verdict.state), verdict.reason is None))
        if found.state == "succeeded" and len(each) < expected:
            found = Verdict("unknown")
        if not found.reason and found.state != "queued":
            succeeded = sum(verdict.state == "succeeded" for verdict in each)
            found = found._replace(reason=progress_of(succeeded, expected))
        node = next((pod["spec"].get("nodeName") for point in self.points for pod in point.running), None)
        jobs = tuple(point.name for point in self.jobs)
        return self._with_facts(Run(self.name, self.id, found.state, found.reason, found.exit_code, node, jobs))

    def _with_facts(self, run: Run) -> Run:
        first, pods = self.points[0].job, [pod for point in self.points for pod in point.pods]
        ends = [end for pod in pods for end in _states(pod, "terminated")]
        doubts = (end.get("message", "").partition(_DOUBT)[2].strip() for end in ends)
        attempts = tuple(filter(None, (point.attempt() for point in self.points)))
        containers = [
            each
            for pod in pods
            for each in pod.get("status", {}).get("containerStatuses", [])
            if each.get("name", names.CONTAINER) == names.CONTAINER
        ]
        images = [self.points[0].main.get("image", ""), *(each.get("imageID", "") for each in containers)]
        return replace(
            run,
            reason=with_doubt(run, next(filter(None, doubts), None)),
            token=annotation(first, SUBMITTED_ANNOTATION) or "",
            output=annotation(first, OUTPUT_ANNOTATION),
            gpus=self.points[0].gpus,
            attempts=attempts,
            digest=next((image.partition("@")[2] for image in images if "@" in image), None),
            submitted=min(_times([first["metadata"]["creationTimestamp"]]), default=None),
            started=min((attempt.started for attempt in attempts), default=None),
            ended=None if run.is_live else max((attempt.until for attempt in attempts), default=None),
        )

    @property
    def is_whole(self) -> bool:
        """A submission that was cut short may have made only some of its Jobs."""
        has_points = len(self.points) >= int(annotation(self.points[0].job, POINTS_ANNOTATION) or 1)
        return has_points and bool(self.gate or not any(point.is_held for point in self.points))


def _times(stamps: Iterable[str | None]) -> list[int]:
    seconds = (int(datetime.fromisoformat(stamp).timestamp()) for stamp in stamps if stamp)
    # A container that never started has the year 1970.
    return [moment for moment in seconds if moment > 0]


def points_in(listing: Sequence[KubernetesObject]) -> list[Point]:
    pods = defaultdict(list)
    for pod in (item for item in listing if item["kind"] == "Pod"):
        for owner in pod["metadata"].get("ownerReferences", []):
            pods[owner["uid"]].append(pod)
    return [_point(job, pods[job["metadata"]["uid"]]) for job in listing if job["kind"] == "Job"]


def _point(job: KubernetesObject, pods: list[KubernetesObject]) -> Point:
    in_order = sorted(pods, key=lambda pod: pod["metadata"].get("creationTimestamp", ""))
    latest = sorted({rank_of(pod): pod for pod in in_order}.values(), key=rank_of)
    return Point(job, latest, [pod for pod in in_order if pod not in latest])


def runs_in(listing: Sequence[KubernetesObject]) -> list[ObservedRun]:
    """Returns the oldest first. A run made with `kubectl create job --from` has its Job's name as its id."""
    grouped = defaultdict(list)
    for point in points_in(listing):
        key = (label(point.job, names.WORKLOAD_LABEL) or "", label(point.job, names.RUN_LABEL) or point.name)
        grouped[key].append(point)
    runs = [
        ObservedRun(*key, sorted(nodes, key=lambda point: point.number), next(iter(_in_role(jobs, "gate")), None))
        for key, jobs in grouped.items()
        if (nodes := _in_role(jobs, "node"))
    ]
    return sorted(runs, key=lambda run: (run.points[0].job["metadata"]["creationTimestamp"], len(run.id), run.id))


def _in_role(jobs: Iterable[Point], role: str) -> list[Point]:
    return [point for point in jobs if label(point.job, names.ROLE_LABEL) == role]

"""A stack's jobs in one namespace, as the commands use them."""

import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from typing import TypeVar

from gpuyard.backends.kubernetes import (
    code,
    format_1,
    job_container,
    job_manifests,
    names,
    objects,
    ownership,
    sessions,
    temporary_pods,
)
from gpuyard.backends.kubernetes.claim import Claim
from gpuyard.backends.kubernetes.cluster import KubernetesCluster
from gpuyard.backends.kubernetes.container import literal
from gpuyard.backends.kubernetes.control import KubernetesServer
from gpuyard.backends.kubernetes.kubectl import Kubectl, KubernetesObject
from gpuyard.backends.kubernetes.leftovers import Leftovers, declared_in
from gpuyard.backends.kubernetes.logs import PodLogReader
from gpuyard.backends.kubernetes.recipe import Recipe
from gpuyard.backends.kubernetes.run_state import rank_of, runs_in
from gpuyard.backends.kubernetes.runs import Runs
from gpuyard.execution import in_container
from gpuyard.execution.needs import Artifacts
from gpuyard.execution.run import VISIT, Run
from gpuyard.execution.version import declared_version
from gpuyard.findings import GpuyardError
from gpuyard.interfaces.control import JobControl, LogReader, Visit, Write
from gpuyard.plan.model import Identity, Job, Plan, Server
from gpuyard.remote.transport import UnreachableError
from gpuyard.spec.cluster import Cluster
from gpuyard.spec.stack import Entry
from gpuyard.storage.results.listing import Source

T = TypeVar("T")
_PREPARED = "/dev/shm/gpuyard-prepared"


class KubernetesJobs(JobControl):
    def __init__(self, cluster: Entry[Cluster], identity: Identity) -> None:
        super().__init__(cluster, identity)
        self._spec = cluster.spec.as_a(KubernetesCluster)
        self._kubectl = Kubectl(self._spec.context, self._spec.namespace)
        self._runs = Runs(self._kubectl, names.stack_label(identity))
        self._artifacts = Artifacts()
        self._confirmed: dict[str, KubernetesObject] = {}
        self._is_ours = False

    def runs_of(self, *names: str) -> list[Run]:
        listing = self._while_confirming_the_claim(lambda: self._runs.listing(*names))
        self.visits = temporary_pods.visits_in(listing)
        return self._runs.judged(runs_in(listing))

    def _while_confirming_the_claim(self, ask: Callable[[], T]) -> T:
        """Another stack of the same name has the same labels."""
        claim = Claim(self._kubectl, self._runs.stack_label, self.identity.fingerprint)
        with ThreadPoolExecutor() as pool:
            confirmed = pool.submit(lambda: self._is_ours or claim.confirm(None))
            answer = ask()
            self._is_ours = confirmed.result()
        return answer

    def refreshed(self, run: Run) -> Run | None:
        try:
            seen = self._runs.observe_one(run)
        except UnreachableError:
            return None
        return self._runs.judged([seen])[0] if seen else Run(run.name, run.id, "unknown", "its Job was deleted")

    def _cron_job(self, job: Job) -> KubernetesObject:
        found = self._while_confirming_the_claim(lambda: self._kubectl.get(f"cronjob/{names.object_name(job)}"))
        if not found:
            raise GpuyardError(f"{job.subject} is not on the cluster.", self.run_up)
        ownership.refuse_foreign(found, self._runs.stack_label, job.subject, "Check the stack's name.")
        return found[0]

    def confirm_current(self, job: Job) -> None:
        there = self._cron_job(job)
        image = ownership.annotation(there, job_manifests.IMAGE_ANNOTATION)
        known = replace(objects.stand_ins(job, self._artifacts), image=image, pull_config=None, namespace=None)
        *needs, wanted = job_manifests.every_object(job, known, declared_version(job, self._artifacts))
        if not _holds(there, wanted):
            known = replace(known, code=code.name_of(job, first := self._artifacts.of_format_1))
            if not _holds(there, format_1.cron_job(job, known, first)):
                raise self.behind(job)
        needed = [*map(ownership.address, needs), *([f"configmap/{known.code}"] if known.code else [])]
        needed += [f"persistentvolumeclaim/{mount.volume.claim}" for mount in job.mounts if mount.volume.claim]
        present = self._kubectl.run("get", "--ignore-not-found", "--output=name", *needed).split() if needed else []
        if missing := [address for address in needed if address not in present]:
            fix = f"{self.run_up} The claims in the cluster's `volumes` are yours to make."
            raise GpuyardError(f"{job.subject} needs {missing[0]}, which is not on the cluster.", fix)
        self._confirmed[job.name] = there

    def submit(self, job: Job, token: str) -> str:
        return self._runs.submit(self._confirmed.get(job.name) or self._cron_job(job), [token])

    def settle(self, job: Job, token: str) -> str | None:
        return self._runs.settle(job.name, token)

    def cancel(self, run: Run) -> None:
        if run.reason == VISIT:
            self._kubectl.run("delete", "job", run.id, "--ignore-not-found")
        else:
            self._runs.cancel(run)

    def log_reader(self, write: Write, point: int | None, tail: int | None) -> LogReader:
        return PodLogReader(self._runs, self._spec.helper_image, write, point, tail)

    def _pods(self, run: Run) -> dict[int, str]:
        """Returns the pods of the first point that is running, by rank."""
        seen = self._runs.observe_one(run)
        pods = next((point.running for point in seen.points if point.running), []) if seen else []
        if not pods:
            raise GpuyardError(f"`{run.name}@{run.id}` has no pod that is running.", "See `gpuyard status`.")
        return {rank_of(pod): pod["metadata"]["name"] for pod in pods}

    def visit(self, job: Job, visit: Visit, within: Run | None) -> int:
        script = job_container.entered(job, in_container.visiting(visit.words))
        if within:
            return sessions.enter(self._kubectl, self._pods(within), visit, script)
        self.confirm_current(job)
        print(f"Asking {self.cluster.name} for a pod like one of `{job.name}`.", file=sys.stderr)
        pod = _alone(job, _pod_of(self._confirmed[job.name]))
        with temporary_pods.started(self._runs, names.object_name(job), pod, job) as name:
            ready = f"until [ -e {_PREPARED} ]; do sleep 0.2; done"
            return sessions.enter(self._kubectl, {0: name}, visit, f"{temporary_pods.ARRIVE}\n{ready}\n{script}")

    @contextmanager
    def forwarded(self, run: Run, port: int, local_port: int) -> Iterator[int]:
        pods = self._pods(run)
        with sessions.forwarded(self._kubectl, pods[min(pods)], port, local_port) as (near, _):
            yield near

    @contextmanager
    def results(self, job: Job, runs: Sequence[Run]) -> Iterator[list[Source]]:
        folder, there = job_container.output_of(job), self._cron_job(job)
        if Recipe.of(there).output != folder:
            raise self.behind(job)
        near = next(filter(None, (run.node for run in runs)), None)
        pod = temporary_pods.reader_pod(_pod_of(there), self._spec.helper_image, folder, near)
        with temporary_pods.reached(self._runs, names.object_name(job), pod) as transport:
            yield [Source(transport, folder)]

    def server(self, server: Server) -> KubernetesServer:
        return KubernetesServer(server)

    def clean(self, plan: Plan, cache: bool, dry_run: bool) -> tuple[list[str], list[str]]:
        store = Leftovers(self._kubectl, self._runs.stack_label)
        found = store.unused(declared_in(plan, self._artifacts))
        if not dry_run:
            store.remove(found.free)
        place = f"{self.cluster.name}:"
        return [place + name for name in found.free], [place + name for name in found.held]


def _pod_of(cron_job: KubernetesObject) -> KubernetesObject:
    return dict(cron_job["spec"]["jobTemplate"]["spec"]["template"]["spec"])


def _alone(job: Job, pod: KubernetesObject) -> KubernetesObject:
    """Returns the job's pod for one node, changed so that it waits for the command of `gpuyard exec` or `shell`."""
    single = replace(job, request=replace(job.request, nodes=1))
    script = job_container.preparation(single, f": >{_PREPARED}\n{temporary_pods.STAY}")
    env = [
        {"name": "NODE_RANK", "value": "0"} if variable["name"] == "NODE_RANK" else variable
        for variable in job_container.environment(single).declared
    ]
    main = {key: value for key, value in pod["containers"][0].items() if key not in ("args", "workingDir")}
    main |= {"command": ["/bin/sh", "-ec", literal(script)], "env": env}
    own = {"containers": [main], "initContainers": None, "subdomain": None, "activeDeadlineSeconds": job.request.time_s}
    return dict(objects.without_blanks(pod | own))


def _holds(live: object, wanted: object) -> bool:
    """Says whether all that was declared is there. The API server and its webhooks add more."""
    if isinstance(wanted, dict):
        return isinstance(live, dict) and all(_holds(live.get(key), value) for key, value in wanted.items())
    if isinstance(wanted, list) and isinstance(wanted[0], dict):
        return isinstance(live, list) and all(any(_holds(there, item) for there in live) for item in wanted)
    return live == wanted

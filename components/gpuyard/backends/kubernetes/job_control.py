"""A stack's jobs in one namespace, as the commands use them."""

import hashlib
import json
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, TypeVar

from gpuyard.backends.kubernetes import (
    code,
    format_1,
    job_container,
    job_manifests,
    names,
    objects,
    ownership,
    records,
    run_manifests,
    sessions,
    temporary_pods,
)
from gpuyard.backends.kubernetes.claim import Claim, warn_of_a_rename
from gpuyard.backends.kubernetes.cluster import KubernetesCluster
from gpuyard.backends.kubernetes.code_store import CodeStore, place_in, volume_for
from gpuyard.backends.kubernetes.container import literal
from gpuyard.backends.kubernetes.control import KubernetesServer
from gpuyard.backends.kubernetes.kubectl import AlreadyExistsError, Kubectl, KubernetesObject, selector_text
from gpuyard.backends.kubernetes.leftovers import Leftovers, declared_in, needs_of
from gpuyard.backends.kubernetes.logs import PodLogReader
from gpuyard.backends.kubernetes.recipe import Recipe
from gpuyard.backends.kubernetes.run_manifests import pod_of
from gpuyard.backends.kubernetes.run_state import rank_of, runs_in
from gpuyard.backends.kubernetes.runs import Runs
from gpuyard.backends.kubernetes.scout import PodScout
from gpuyard.backends.kubernetes.turns import ceilings_for
from gpuyard.backends.maker import Maker
from gpuyard.execution import in_container
from gpuyard.execution.declaration import Declaration
from gpuyard.execution.launch import Launch
from gpuyard.execution.needs import Artifacts
from gpuyard.execution.notes import Notes
from gpuyard.execution.run import VISIT, Run
from gpuyard.findings import GpuyardError
from gpuyard.interfaces.control import BehindError, Holder, JobControl, KeptCode, LogReader, Visit, Write
from gpuyard.plan.model import AnyWorkload, BuiltImage, Identity, Job, Plan, PulledImage, Server
from gpuyard.provider.registry_logins import pull_config
from gpuyard.remote.transport import UnreachableError
from gpuyard.spec.cluster import Cluster
from gpuyard.spec.stack import Entry
from gpuyard.storage.fetching.listing import Source
from gpuyard.storage.records import Declarations, RecordFolder
from gpuyard.storage.run_notes import RunNotes

T = TypeVar("T")
_PATIENCE_S = 30
_PREPARED = "/dev/shm/gpuyard-prepared"

if TYPE_CHECKING:
    from gpuyard.backends.kubernetes.data_control import DataControl
    from gpuyard.storage.data.store import Store


class KubernetesJobs(JobControl):
    def __init__(self, cluster: Entry[Cluster], identity: Identity) -> None:
        super().__init__(cluster, identity)
        self._spec = cluster.spec.as_a(KubernetesCluster)
        self._kubectl = Kubectl(self._spec.context, self._spec.namespace)
        self._runs = Runs(self._kubectl, names.stack_label(identity))
        self.artifacts = Artifacts()
        self._confirmed: dict[str, KubernetesObject] = {}
        self._images: dict[str, str] = {}
        """This has the reference with which each image is deployed, or was pushed for one run."""
        self._is_ours = False

    def runs_of(self, *names: str) -> list[Run]:
        listing = self._while_confirming_the_claim(lambda: self._runs.listing(*names))
        self.visits = temporary_pods.visits_in(listing)
        runs = self._runs.judged(runs_in(listing))
        listed = {(run.name, run.id) for run in runs}
        for gone in (each.without_its_jobs() for each in records.records_in(listing) if each.key not in listed):
            later = (
                n
                for n, run in enumerate(runs)
                if run.name == gone.name and run.id.isdigit() and int(run.id) > int(gone.id)
            )
            runs.insert(next(later, len(runs)), gone)
        return runs

    def _while_confirming_the_claim(self, ask: Callable[[], T]) -> T:
        """Another stack of the same name has the same labels."""
        claim = Claim(self._kubectl, self._runs.stack_label, self.identity.fingerprint)
        with ThreadPoolExecutor() as pool:
            confirmed = pool.submit(lambda: self._is_ours or claim.confirm(None))
            answer = ask()
            self._is_ours = confirmed.result()
        if not self._is_ours:
            warn_of_a_rename(self._kubectl, self.identity)
        return answer

    def refreshed(self, run: Run) -> Run | None:
        try:
            seen = self._runs.observe_one(run)
        except UnreachableError:
            return None
        return self._runs.judged([seen])[0] if seen else Run(run.name, run.id, "unknown", records.DELETED)

    def _cron_job(self, job: Job) -> KubernetesObject:
        found = self._while_confirming_the_claim(lambda: self._kubectl.get(f"cronjob/{names.object_name(job)}"))
        if not found:
            raise BehindError(f"{job.subject} is not on the cluster.", self.run_up)
        ownership.refuse_foreign(found, self._runs.stack_label, job.subject, "Check the stack's name.")
        return found[0]

    def confirm_current(self, job: Job, but_for_code: bool = False) -> None:
        there, versions = self._cron_job(job), job_manifests.versions_of(job, self.artifacts)
        image = str(ownership.annotation(there, job_manifests.IMAGE_ANNOTATION))
        known = replace(objects.stand_ins(job, self.artifacts), image=image, pull_config=None, namespace=None)
        if but_for_code:
            del versions[job_manifests.VERSION_ANNOTATION]
            known = replace(known, code=known.code and (records.code_of(there) or known.code))
        *needs, wanted = job_manifests.every_object(job, known, versions)
        if not objects.holds(there, wanted):
            known = replace(known, code=code.name_of(job, first := self.artifacts.of_format_1))
            if not objects.holds(there, format_1.cron_job(job, known, first)):
                raise self.behind(job)
        needed = [
            *map(ownership.address, needs),
            *([f"configmap/{known.code}"] if known.code and not but_for_code else []),
        ]
        for missing in self._missing([*needed, *_claims(job)]):
            fix = f"{self.run_up} The claims in the cluster's `volumes` are yours to make."
            refusal = GpuyardError if missing in _claims(job) else BehindError
            raise refusal(f"{job.subject} needs {missing}, which is not on the cluster.", fix)
        self._confirmed[job.name], self._images[self._image_key(job)] = there, image

    def _missing(self, addresses: Sequence[str]) -> list[str]:
        present = (
            self._kubectl.run("get", "--ignore-not-found", "--output=name", *addresses).split() if addresses else []
        )
        return [address for address in addresses if address not in present]

    def _image_key(self, job: Job) -> str:
        image = job.image
        if isinstance(image, BuiltImage):
            return f"{image.repository} {self.artifacts.image_version(image.recipe)}"
        assert isinstance(image, PulledImage)
        return str(image.reference)

    @cached_property
    def _data(self) -> "DataControl":
        from gpuyard.backends.kubernetes.data_control import DataControl

        return DataControl(self._spec, self.identity, self._runs, self.artifacts)

    @contextmanager
    def data_stores(self, workload: AnyWorkload) -> "Iterator[dict[str, Store]]":
        with self._data.store() as store:
            yield {self.cluster.name: store}

    def data_versions(self, job: Job) -> dict[str, str]:
        return self._data.versions(job)

    def provide(self, job: Job, maker: Maker) -> None:
        self._provide_objects(job, maker)
        if job.data:
            self._data.provide(job, self._known_now(job), maker)

    def _known_now(self, job: Job) -> objects.Known:
        known = replace(
            objects.stand_ins(job, self.artifacts), image=self._images[self._image_key(job)], namespace=None
        )
        has_no_login = known.pull_config and self._missing([f"secret/{names.pull_secret_name(job)}"])
        return replace(known, pull_config=None) if has_no_login else known

    def _provide_objects(self, job: Job, maker: Maker) -> None:
        key, known, image = self._image_key(job), objects.stand_ins(job, self.artifacts), job.image
        assert isinstance(image, BuiltImage | PulledImage)
        if key not in self._images:
            if not (reference := maker.pushed(image) if isinstance(image, BuiltImage) else maker.pinned(key)):
                raise GpuyardError(f"The image {key} was not found in its registry.", "Check its name and tag.")
            self._images[key] = reference
        for claim in self._missing(_claims(job)):
            raise GpuyardError(
                f"{job.subject} needs {claim}, which is not on the cluster.", "Make it, or mount another."
            )
        addresses = [ownership.address(each) for each in job_manifests.every_object(job, known)[:-1]]
        # The run's own secrets may have new values.
        renewed = [address for address in addresses if job.one_run.secrets_suffix and address.startswith("secret/")]
        if not (wanted := {*self._missing(addresses), *renewed}):
            return
        repository = image.repository if isinstance(image, BuiltImage) else image.reference.repository
        login = (
            pull_config(maker.registries[image.registry.name], repository)
            if image.registry and known.pull_config
            else ""
        )
        secrets = maker.secrets_of(job) if job.one_run.secrets_suffix else {}
        made = job_manifests.every_object(job, replace(known, secrets=secrets, pull_config=login or None))[:-1]
        listed = {
            "apiVersion": "v1",
            "kind": "List",
            "items": [each for each in made if ownership.address(each) in wanted],
        }
        if listed["items"]:
            self._kubectl.run("apply", "--server-side", "--validate=false", "--filename=-", feed=json.dumps(listed))

    def scout(self, job: Job) -> PodScout:
        known = replace(objects.stand_ins(job, self.artifacts), namespace=None, code=None, secrets={})
        return PodScout(job, self._runs, replace(known, image=self._images.get(self._image_key(job), known.image)))

    def submit(self, job: Job, launch: Launch) -> str:
        ceilings = ceilings_for(self._spec, job.spec.waive)
        if not launch.is_own:
            return self._runs.submit(self._confirmed.get(job.name) or self._cron_job(job), launch, ceilings)
        known = self._known_now(job)
        if known.code and (not known.code_is_large or self._missing([f"configmap/{known.code}"])):
            tree = code.tree_of(self.artifacts.tree(job).folder, job.root, self.artifacts.code_version(job))
            with suppress(AlreadyExistsError):
                CodeStore(self._runs, volume_for(job, known) if known.code_is_large else {}).put(
                    known.code, tree, _show_progress
                )
        return self._runs.submit(job_manifests.cron_job(job, known, {}), launch, ceilings)

    def repeat(self, run: Run, launch: Launch, maker: Maker) -> str:
        cron_job, anew = (
            self._runs.recorded(run.name, run.id)[0].cron_job,
            f"`gpuyard run {run.name}` runs the job as it is now.",
        )
        needed = [address for address in needs_of(cron_job) if address.count("/") == 1]
        # A registry that needs no login has no Secret.
        for gone in self._missing([address for address in needed if not address.endswith(".pull")]):
            raise GpuyardError(f"{run.name}@{run.id} can't be repeated: its {gone} is gone.", anew)
        for name, each in launch.declaration.data.items():
            if each["link"][-12:] not in self._data.noted():
                raise GpuyardError(f"{run.name}@{run.id} can't be repeated: its data `{name}` is gone.", anew)
        if not maker.pinned(image := pod_of(cron_job)["containers"][0]["image"]):
            raise GpuyardError(f"{run.name}@{run.id} can't be repeated: its image ({image}) is gone.", anew)
        return self._runs.submit(cron_job, launch, ceilings_for(self._spec))

    def settle(self, name: str, token: str) -> str | None:
        return self._runs.settle(name, token)

    def declarations(self, name: str | None = None, run_id: str | None = None) -> Declarations:
        return {each.key: made for each in self._runs.recorded(name, run_id) if (made := each.declaration)}

    @contextmanager
    def record_folders(self, runs: Sequence[Run]) -> Iterator[list[RecordFolder]]:
        wanted, near = {(run.name, run.id) for run in runs}, next(filter(None, (run.node for run in runs)), None)
        recorded = self._runs.recorded(*next(iter(wanted))) if len(wanted) == 1 else self._runs.recorded()
        readers = {
            run_manifests.records_folder(each.cron_job): each.cron_job for each in recorded if each.key in wanted
        }
        with ExitStack() as pods:
            found = []
            for folder, cron_job in readers.items():
                pod = temporary_pods.reader_pod(pod_of(cron_job), self._spec.helper_image, folder, near)
                reached = temporary_pods.reached(self._runs, cron_job["metadata"]["name"], pod, _PATIENCE_S)
                found.append(RecordFolder(pods.enter_context(reached), folder))
            yield found

    def completed(self, runs: Sequence[Run]) -> list[Run]:
        if not (gone := [run for run in runs if run.reason == records.DELETED]):
            return list(runs)
        own, jobs = RunNotes(str(self.identity)), {run.name for run in gone}
        noted: dict[tuple[str, str], Notes] = {}
        with suppress(GpuyardError), self.record_folders(gone) as folders:
            for each in folders:
                noted |= own.read(each.transport.run_short(own.query(each.folder, jobs)).text, jobs, each.folder).notes
        return [records.with_notes(run, noted.get((run.name, run.id))) if run in gone else run for run in runs]

    def kept_code(self, run: Run, made: Declaration) -> KeptCode | None:
        name = records.code_of(self._runs.recorded(run.name, run.id)[0].cron_job)
        if not (packed := self._kubectl.get(f"configmap/{name}") if name else []):
            return None
        files = self._code_store.files_in(packed[0])
        return KeptCode({name: hashlib.sha256(content).hexdigest() for name, content in files.items()}, lambda _: files)

    @property
    def _code_store(self) -> CodeStore:
        return CodeStore(self._runs, place_in(self._spec, self.identity))

    def forget_code(self, dry_run: bool) -> list[str]:
        store = Leftovers(self._kubectl, self._runs.stack_label)
        kept = sorted({*store.unused(with_kept_code=True).free} - {*store.unused().free})
        if not dry_run:
            store.remove(kept)
            self._code_store.tidy()
        return [f"{self.cluster.name}:{address}" for address in kept]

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
        pod = _alone(job, pod_of(self._confirmed[job.name]))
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
        if recorded := self._runs.recorded(job.name, runs[-1].id) if runs and runs[-1].output else []:
            folder, there = str(runs[-1].output), recorded[0].cron_job
        elif runs and (seen := self._runs.observe_one(runs[-1])):
            # A run without a record can be read after its job has gone too.
            folder, there = job_container.output_of(job), {"spec": {"jobTemplate": seen.points[0].job}}
        elif (folder := job_container.output_of(job)) != Recipe.of(there := self._cron_job(job)).output:
            raise self.behind(job)
        near = next(filter(None, (run.node for run in runs)), None)
        pod = temporary_pods.reader_pod(pod_of(there), self._spec.helper_image, folder, near)
        with temporary_pods.reached(self._runs, names.object_name(job), pod) as transport:
            yield [Source(transport, folder)]

    def server(self, server: Server) -> KubernetesServer:
        return KubernetesServer(server)

    def holders(self, plan: Plan) -> list[Holder]:
        from gpuyard.backends.kubernetes.holders import holders_in

        return holders_in(self._kubectl, self._spec)

    def clean(self, plan: Plan, cache: bool, dry_run: bool) -> tuple[list[str], list[str]]:
        store = Leftovers(self._kubectl, self._runs.stack_label)
        is_deployed = self._kubectl.run(
            "get", "cronjobs,deployments", "--output=name", selector_text({names.STACK_LABEL: self._runs.stack_label})
        )
        found = store.unused(declared_in(plan, self.artifacts) if is_deployed else ())
        if not dry_run:
            store.remove(found.free)
            self._code_store.tidy()
        place = f"{self.cluster.name}:"
        return [place + name for name in (*found.free, *self._data.clean(dry_run))], [
            place + name for name in found.held
        ]


def _show_progress(text: str) -> None:
    if sys.stderr.isatty():
        print(text, end="\r", file=sys.stderr, flush=True)


def _claims(job: Job) -> list[str]:
    return [
        f"persistentvolumeclaim/{mount.volume.claim}"
        for mount in job.mounts
        if mount.volume.claim and not mount.volume.size
    ]


def _alone(job: Job, pod: KubernetesObject) -> KubernetesObject:
    """Returns the job's pod for one node, changed so that it waits for the command of `gpuyard exec` or `shell`."""
    single = replace(job, request=replace(job.request, nodes=1), spec=job.spec.model_copy(update={"requeue": None}))
    script = job_container.preparation(single, f": >{_PREPARED}\n{temporary_pods.STAY}")
    env = [
        {"name": "NODE_RANK", "value": "0"} if variable["name"] == "NODE_RANK" else variable
        for variable in job_container.environment(single).declared
    ]
    main = {key: value for key, value in pod["containers"][0].items() if key not in ("args", "workingDir")}
    main |= {"command": ["/bin/sh", "-ec", literal(script)], "env": env}
    first = [each for each in pod.get("initContainers", ()) if each["name"] != "prepare"]
    own = {
        "containers": [main, *pod["containers"][1:]],
        "initContainers": first,
        "subdomain": None,
        "activeDeadlineSeconds": job.request.time_s,
    }
    return dict(objects.without_blanks(pod | own))

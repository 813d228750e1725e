"""What Kubernetes would refuse, or could not do as written."""

import re
from collections.abc import Callable, Hashable, Iterable, Iterator
from pathlib import PurePosixPath

from gpuyard import shell
from gpuyard.backends.kubernetes import code, container, job_container, names, pass_through, pod
from gpuyard.backends.kubernetes.cluster import KubernetesCluster
from gpuyard.findings import Finding, KeyPath, suggest
from gpuyard.plan.faults import Fault, as_errors
from gpuyard.plan.gpu_models import word_for
from gpuyard.plan.model import AnyWorkload, ImageFile, Job, Plan, Recipe, Server
from gpuyard.spec.stack import Entry

# A pod's host name is the job's name with the numbers of its run, its point and its rank.
_LONGEST_JOB_NAME = 46
_MOST_POINTS = 1000


def _volumes(cluster: Entry[KubernetesCluster]) -> Iterator[Finding]:
    spec, subject = cluster.spec, f"cluster `{cluster.name}`"
    claims = [name for name in spec.volumes if spec.volume(name).claim]
    if spec.data_dir and not (spec.data_dir.partition("/")[0] in claims and ".." not in spec.data_dir):
        fix = suggest(spec.data_dir, claims, "Or declare one under `volumes`, with a `claim` or a `size`.")
        yield cluster.origin.at("data_dir").error("unknown-volume", f"{subject}: `data_dir` names no claim.", fix)
    for name in claims:
        if spec.volumes[name].size and not re.fullmatch(
            r"[a-z0-9]([a-z0-9.-]*[a-z0-9])?", str(spec.volume(name).claim)
        ):
            fix = "Give it a `claim` of lower-case letters, digits and hyphens."
            yield cluster.origin.at("volumes", name).error(
                "invalid-name", f"{subject}: no claim can be called so.", fix
            )


def check(plan: Plan) -> Iterator[Finding]:
    jobs, servers = plan.jobs_on(KubernetesCluster), plan.servers_on(KubernetesCluster)
    claims: dict[tuple[str, str], Server] = {}
    for server in servers:
        yield from as_errors(server, *_any_workload(server), *_pod_keys(server), *_server(server))
        if server.spec.storage:
            first = claims.setdefault((server.cluster.name, names.claim_name(server)), server)
            if first is not server:
                cause = f"{server.subject} would have the same volume as {first.subject}."
                yield server.origin.at("storage").error("invalid-value", cause, "Remove `of` from one of them.")
    hosts: dict[str | None, Server] = {}
    for server in (server for server in servers if names.host(server)):
        if (first := hosts.setdefault(names.host(server), server)).name != server.name:
            cause = f"{server.subject} would have the same address as {first.subject}."
            yield server.origin.at("host").error("invalid-value", cause, "Give one another `host`.")
    for job in jobs:
        yield from as_errors(
            job,
            *_any_workload(job),
            *_pod_keys(job),
            *_schedule(job),
            *_job(job, servers),
            *_output(job),
            *_needs_a_shell(job),
        )
    for cluster in plan.clusters_of(KubernetesCluster):
        for name in (name for name, queue in cluster.spec.queues.items() if queue.directives):
            cause = f"cluster `{cluster.name}`: a queue's `directives` mean nothing on a kubernetes cluster."
            yield cluster.origin.at("queues", name, "directives").error("unsupported", cause, "Remove them.")
        yield from (*_volumes(cluster), *_enforced(cluster))
    yield from twice_in_a_namespace([*servers, *jobs], lambda cluster: (cluster.context, cluster.namespace))


def twice_in_a_namespace(
    workloads: Iterable[AnyWorkload], place: Callable[[KubernetesCluster], Hashable]
) -> Iterator[Finding]:
    seen: dict[Hashable, AnyWorkload] = {}
    for workload in workloads:
        first = seen.setdefault((workload.name, place(workload.on(KubernetesCluster))), workload)
        if first.cluster.name != workload.cluster.name:
            both = f"`{first.cluster.name}` and `{workload.cluster.name}`"
            cause = f"`{workload.name}` is on {both}, which are one namespace: each would overwrite the other's."
            fix = "Keep one of the two, or give them different namespaces."
            yield workload.origin.at("cluster").error("same-namespace", cause, fix)


def _enforced(cluster: Entry[KubernetesCluster]) -> Iterator[Finding]:
    spec, origin, subject = cluster.spec, cluster.origin.at("enforce"), f"cluster `{cluster.name}`"
    if spec.enforce and not spec.namespace:
        yield origin.error("missing-key", f"{subject}: `enforce` needs to be told the namespace.", "Add `namespace`.")
    if spec.enforce and any(queue.per_gpu for queue in spec.queues.values()):
        cause = f"{subject}: a pod doesn't show its queue, so a queue's own `per_gpu` can't be enforced."
        yield origin.error("unsupported", cause, "Give the cluster one `per_gpu`, or each ratio a namespace.")


def _pod_keys(workload: AnyWorkload) -> Iterator[Fault]:
    fields = workload.spec.pod
    if fault := pass_through.fault_in(fields):
        yield "pod", "invalid-value", f"its `pod` can't be read: {fault}.", "Write it as in a Pod's `spec`."
        return
    for key in ("containers", "initContainers"):
        for index, each in enumerate(fields.get(key, ())):
            is_ours = each["name"] in (*names.OUR_CONTAINERS, names.GUARD)
            if is_ours and (own := sorted({"image", "command", "args"} & each.keys())):
                yield (
                    ("pod", key, index),
                    "invalid-value",
                    f"gpuyard sets the `{own[0]}` of `{each['name']}`.",
                    "Use `image`, `run` or `args`.",
                )
            elif each["name"] != names.CONTAINER and not each.get("image"):
                fix = f"Add `image`. The workload's own container is `{names.CONTAINER}`."
                yield ("pod", key, index), "missing-key", f"the container `{each['name']}` has no image.", fix
            elif key == "containers" and not is_ours and workload.request.kind == "job":
                fix = "Move it to `initContainers`, with `restartPolicy: Always`."
                yield (
                    ("pod", key, index),
                    "invalid-value",
                    f"a run would last for as long as `{each['name']}` does.",
                    fix,
                )
    for name, folder in workload.spec.secret_files.items():
        yield from _unexpanded(("secret_files", name), folder)


def _schedule(job: Job) -> Iterator[Fault]:
    for key in (key for key in ("array", "sweep", "after") if job.spec.schedule and getattr(job.spec, key)):
        yield key, "unsupported", f"a run that starts by its `schedule` can't have `{key}`.", "Keep one of the two."


def _any_workload(workload: AnyWorkload) -> Iterator[Fault]:
    name, image = names.object_name(workload), workload.image
    longest = _LONGEST_JOB_NAME if workload.request.kind == "job" else 63
    if not re.fullmatch(r"[a-z]([a-z0-9-]*[a-z0-9])?", name) or len(name) > longest:
        fix = (
            "Use lower-case letters, digits and inner hyphens, starting with a letter: "
            f"at most {longest} with the owner."
        )
        yield (), "invalid-name", f"Kubernetes doesn't accept the name `{name}`.", fix
    model, cluster = workload.request.gpu_model, workload.on(KubernetesCluster)
    if model and not pod.gpu_label_value(workload) and not word_for(model, cluster.gpu_resources):
        fix = f"Add `gpu_types: {{{model}: <the nodes' {cluster.gpu_label}>}}` to the cluster, or name no model."
        yield "gpus", "gpu-model", f"the cluster's label for {model} GPUs isn't known.", fix
    if isinstance(image, Recipe) or (isinstance(image, ImageFile) and image.path):
        yield "image", "unsupported", "Kubernetes can't run a SIF.", "Use an image in a registry."


def _server(server: Server) -> Iterator[Fault]:
    spec = server.spec
    if "public" in spec.model_fields_set and spec.public and not names.host(server):
        fix = "Add `domain:` to the cluster, or remove `public` and use `gpuyard open`."
        yield "public", "missing-key", "it can't be public, since its cluster has no domain.", fix
    if getattr(spec, "host", None) and not spec.public:
        yield (
            "host",
            "missing-key",
            "only a public service has an address.",
            "Add `public: true`, and `token: true` to guard it.",
        )
    if spec.storage and server.request.nodes > 1:
        fix = "Remove `storage`, and mount one of the cluster's `volumes` that many pods can share."
        yield "replicas", "unsupported", "replicas can't share a volume of their own.", fix
    if container.idle_timeout(server) and (spec.run or spec.args is not None):
        cause = "only a JupyterLab that gpuyard starts is watched for being idle."
        yield "idle_timeout", "unsupported", cause, "Remove it, or remove `run` and `args`."
    if not container.script(server):
        yield from _late_variables(server, container.environment(server))
    yield from _mounts(server, container.storage_path(server))
    yield from _unexpanded("workdir", spec.workdir)


def _job(job: Job, servers: Iterable[Server]) -> Iterator[Fault]:
    queue = job.request.queue
    if job.spec.points > _MOST_POINTS:
        cause = f"each of its {job.spec.points} points would be a Job, and {_MOST_POINTS} is the most."
        yield "array" if job.spec.array else "sweep", "unsupported", cause, "Give each point more work."
    if queue and names.label_value(queue) != queue:
        cause = f"`{queue}` can't be the name of a Kueue queue."
        yield "queue", "invalid-value", cause, "See `kubectl get localqueues`."
    for server in servers if job.request.nodes > 1 else ():
        if names.object_name(server) == names.nodes_name(job):
            yield (), "invalid-name", f"its Service would have the name of {server.subject}.", "Rename one."
    if "OUTPUT_DIR" in job.env:
        yield ("env", "OUTPUT_DIR"), "invalid-value", "gpuyard sets OUTPUT_DIR.", "Use `output`."
    yield from _mounts(job, None)


def _output(job: Job) -> Iterator[Fault]:
    folder, mount = job_container.output_of(job), job_container.output_mount(job)
    if faults := list(_unexpanded("output", job.spec.output)):
        yield from faults
    elif mount and mount.read_only:
        yield "output", "invalid-value", f"its output, {folder}, is on a read-only mount.", "Choose another `output`."
    elif ".." in PurePosixPath(folder).parts or not (mount or job_container.uses_results_volume(job)):
        fix = f"Choose a folder under {job_container.RESULTS}, or under the target of one of its `mounts`."
        yield "output", "invalid-value", f"{folder} is on no volume, so it would go with the pod.", fix
    elif not mount and job.request.nodes > 1 and job.on(KubernetesCluster).results.access == "ReadWriteOnce":
        fix = "Put its `output` on one of the cluster's `volumes` that many pods can share."
        yield "nodes", "unsupported", "its nodes can't share a ReadWriteOnce volume.", fix


def _needs_a_shell(job: Job) -> Iterator[Fault]:
    if job.spec.run:
        return
    needs = {
        "launch": job.spec.launch == "per-gpu",
        "scratch": job.spec.scratch,
        "pythonpath": job.spec.pythonpath,
        "requeue": job.spec.requeue,
    }
    for key in (key for key, is_set in needs.items() if is_set):
        cause = f"`{key}` needs a shell around the command, and `args` has none."
        yield key, "unsupported", cause, "Use `run`."
    yield from _late_variables(job, job_container.environment(job))
    yield from _unexpanded("workdir", job.spec.workdir)


def _late_variables(workload: AnyWorkload, environment: container.Environment) -> Iterator[Fault]:
    for name in environment.late:
        cause = f"{name} refers to one of the image's variables, and only `run` has a shell to expand it."
        yield ("env", name), "unsupported", cause, "Use `run`, or write the value out in full."


def _mounts(workload: AnyWorkload, own: str | None) -> Iterator[Fault]:
    targets = {"/dev/shm", pod.OWN_FOLDER, code.FOLDER, code.PACKED, job_container.SCRATCH, own}
    for index, mount in enumerate(workload.mounts):
        key = ("mounts", index)
        if mount.target in targets:
            yield key, "invalid-value", f"{mount.target} has a mount already.", "Choose another target."
        targets.add(mount.target)
        yield from (*_unexpanded(key, mount.path), *_unexpanded(key, mount.target))


def _unexpanded(key: str | KeyPath, path: str | None) -> Iterator[Fault]:
    if any(isinstance(part, shell.Variable) for part in shell.path_parts(path or "")):
        yield key, "unsupported", f"Kubernetes can't expand `{path}`.", "Write the path out in full."

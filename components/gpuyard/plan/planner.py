"""Joining each workload to its cluster, its image and its volumes."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, TypeVar, cast

from gpuyard import shell, sites
from gpuyard.findings import Finding, InputError, Origin, suggest
from gpuyard.plan import data, images, requests
from gpuyard.plan.binding import bind
from gpuyard.plan.environment import Environment, environment_of, keys_of, project_folders
from gpuyard.plan.fingerprint import fingerprint_of
from gpuyard.plan.job_script import with_script
from gpuyard.plan.model import BuiltImage, Identity, ImageFile, ImageSource, Mount, Plan, Workload
from gpuyard.plan.order import parents_of
from gpuyard.plan.references import look_up
from gpuyard.plan.variables import variables_of
from gpuyard.plan.written_request import request_of
from gpuyard.spec import ceilings, workloads
from gpuyard.spec.capabilities import WorkloadKind
from gpuyard.spec.cluster import Cluster, Volume
from gpuyard.spec.limits import SchedulerKeys
from gpuyard.spec.project import StackFile
from gpuyard.spec.scheduled import Scheduled
from gpuyard.spec.stack import Entry, Stack, read_stack
from gpuyard.spec.written_in_python import Call

W = TypeVar("W", bound=workloads.Workload)


def make_plan(file: StackFile, calls: Sequence[Call] | None = None) -> Plan:
    """Collects faults instead of raising them. The plan can be rendered only if its findings hold no error."""
    stack = read_stack(file, sites.read_cluster, calls)
    identity = Identity(file.project, file.name, stack.owner, fingerprint_of(file.path), stack.renamed_from)
    plan = Plan(stack, identity, findings=[*stack.findings, *bind(stack)])
    for cluster in stack.clusters.values():
        if cluster.spec.registry:
            with _collecting_findings(plan):
                origin = cluster.origin.at("registry")
                look_up(stack.registries, "registry", cluster.spec.registry, origin, f"cluster `{cluster.name}`")
    if excess := _too_many_workloads(stack):
        plan.findings.append(excess)
        return plan
    for notebook in stack.notebooks.values():
        _add(plan, notebook, "notebook", lambda made: _keep_notebook(plan, made))
    for service in stack.services.values():
        _add(plan, service, "service", plan.servers.append)
    for job in stack.jobs.values():
        _add(plan, job, "job", plan.jobs.append)
    followed = {name for job in plan.jobs for name in parents_of(job)}
    plan.jobs = [replace(job, has_followers=True) if job.full_name in followed else job for job in plan.jobs]
    _add_images(plan)
    return plan


def _too_many_workloads(stack: Stack) -> Finding | None:
    count = 0
    entries: list[Entry[Any]] = [*stack.notebooks.values(), *stack.services.values(), *stack.jobs.values()]
    for entry in entries:
        count += len(set(entry.spec.cluster)) or 1
        if count > ceilings.WORKLOADS:
            cause = f"With `{entry.name}`, the stack passes {ceilings.WORKLOADS:,} workloads, counted on each cluster."
            return entry.origin.error("too-large", cause, "Make like jobs one `sweep`, or split the stack.")
    return None


@contextmanager
def _collecting_findings(plan: Plan) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        plan.findings += error.findings


def _add(plan: Plan, entry: Entry[W], kind: WorkloadKind, keep: Callable[[Workload[W]], None]) -> None:
    default = plan.stack.default_cluster
    # A default that names no cluster has been reported once already.
    names: Sequence[str | None] = entry.spec.cluster or [default] * (default in (None, *plan.stack.clusters.written))
    places: dict[str | None, int] = {}
    for index, name in enumerate(names):
        places.setdefault(name, index)
    for name, index in places.items():
        with _collecting_findings(plan):
            origin = entry.origin.at("cluster", index)
            cluster = look_up(plan.stack.clusters, "cluster", name, origin, f"{kind} `{entry.name}`")
            keep(planned(plan, entry, kind, cluster))


def planned(plan: Plan, entry: Entry[W], kind: WorkloadKind, cluster: Entry[Cluster]) -> Workload[W]:
    """Builds the workload, and adds its faults to the plan's findings."""
    spec, origin, root = entry.spec, entry.origin, plan.stack.file.root
    subject = f"{kind} `{entry.name}`" + (f" on `{cluster.name}`" if spec.cluster[1:] else "")
    script = None
    if isinstance(spec, workloads.JobSpec) and spec.script is not None:
        with_keys, origin, script = with_script(spec, origin, cluster.spec, root, subject)
        spec = cast(W, with_keys)
    spec = _with_defaults(spec, kind, cluster.spec)
    environment = _environment(plan, spec, origin)
    image = _image(plan, spec, cluster, environment, origin, subject)
    if cluster.spec.capabilities.honours(kind, "pythonpath") and isinstance(spec, Scheduled):
        own = project_folders(spec.venv, spec.code, root)
        spec = spec.model_copy(update={"pythonpath": (*spec.pythonpath, *own)} if own else {})
    mounts = []
    for index, mount in enumerate(spec.mounts):
        with _collecting_findings(plan):
            mounts.append(_mount(mount, cluster.spec, origin.at("mounts", index), subject))
    wanted = []
    for index, name in enumerate(spec.data):
        with _collecting_findings(plan):
            found = look_up(plan.stack.data, "data", name, origin.at("data", index), subject)
            wanted += [data.Data(name, found.spec, found.origin, root)] * (name not in spec.data[:index])
    variables = variables_of(plan, spec, cluster.spec.env, origin)
    plan.findings += variables.findings
    if variables.secret:
        spec = spec.model_copy(update={"secrets": tuple(dict.fromkeys([*spec.secrets, *variables.secret]))})
    request = request_of(plan, spec, kind, cluster.spec, image, mounts)
    if script:
        written = script.request.keys.get("directives", {})
        own_directives = {name: value if value is True else str(value) for name, value in written.items()}
        request = replace(request, directives={**own_directives, **request.directives})
    return Workload(
        name=entry.name,
        spec=spec,
        origin=origin,
        identity=plan.identity,
        cluster=cluster,
        request=requests.complete(request, cluster.spec),
        image=image,
        env=data.variables(wanted, spec.image is not None) | variables.plain,
        data=tuple(wanted),
        mounts=tuple(mounts),
        root=root,
        own_secrets=variables.secret,
        environment=environment,
        script=script,
    )


def _with_defaults(spec: W, kind: WorkloadKind, cluster: Cluster) -> W:
    # Only a JupyterLab that gpuyard starts is watched for being idle.
    is_watched = spec.run is None and spec.args is None
    defaults = {"time": cluster.default_time, "idle_timeout": is_watched and cluster.default_idle_timeout}
    given = {
        key: value
        for key, value in defaults.items()
        if value and cluster.capabilities.honours(kind, key) and getattr(spec, key) is None
    }
    return spec.model_copy(update=given) if given else spec


def _environment(plan: Plan, spec: workloads.Workload, origin: Origin) -> Environment | None:
    with _collecting_findings(plan):
        if keys := keys_of(spec):
            return plan.once(str(keys), lambda: environment_of(keys, plan.stack.file.root, origin.at(*keys)))
    return None


def _image(
    plan: Plan,
    spec: workloads.Workload,
    cluster: Entry[Cluster],
    environment: Environment | None,
    origin: Origin,
    subject: str,
) -> ImageSource | None:
    # Where a job needs an image it can't have a `script`, and that is the one fault to report.
    if spec.image is None and (not cluster.spec.capabilities.needs_image or getattr(spec, "script", None)):
        return None
    with _collecting_findings(plan):
        if spec.image is None:
            cause = f"{subject}, `image`: this key is required on a {cluster.spec.kind} cluster."
            raise InputError(origin.error("missing-key", cause, "Add `image:`, such as python:3.12-slim."))
        image = images.resolve(plan.stack, cluster, spec.image, origin.at("image"), subject)
        if environment and environment != Environment() and not cluster.spec.runs_sifs:
            return images.with_environment(plan.stack, cluster, image, spec, environment, origin.at("image"))
        return image
    return ImageFile("")


def _keep_notebook(plan: Plan, notebook: Workload[workloads.Notebook]) -> None:
    """Adds a notebook to the plan. Under a scheduler it becomes a job."""
    if not notebook.cluster.spec.capabilities.notebooks_are_jobs:
        plan.servers.append(notebook)
        return
    shared = {key: value for key, value in notebook.spec if key in workloads.JobSpec.model_fields}
    as_job: dict[str, Any] = {"spec": workloads.JobSpec.model_construct(**shared), "notebook": notebook.spec}
    plan.jobs.append(Workload(**vars(notebook) | as_job))


def _mount(mount: workloads.Mount, cluster: Cluster, origin: Origin, subject: str) -> Mount:
    if mount.source.startswith(shell.FULL_PATH_STARTS):
        return Mount(Volume.model_construct(path=mount.source), "", mount.target, mount.read_only)
    name, _, subfolder = mount.source.partition("/")
    if name not in cluster.volumes:
        fix = suggest(name, cluster.volumes, "Declare it in the cluster's `volumes`, or give a full path.")
        raise InputError(origin.error("unknown-volume", f"{subject}: there is no volume `{name}`.", fix))
    return Mount(cluster.volume(name), subfolder.strip("/"), mount.target, mount.read_only)


def _add_images(plan: Plan) -> None:
    stack = plan.stack
    built = [workload.image for workload in plan.workloads if isinstance(workload.image, BuiltImage)]
    sections = (stack.notebooks, stack.services, stack.jobs)
    used = {entry.spec.image for section in sections for entry in section.values()}
    all_were_read = all(section.all_are_valid for section in sections)
    only_cluster = next(iter(stack.clusters.values())) if len(stack.clusters) == 1 else None
    for image in stack.images.values():
        plan.findings += images.missing_files(stack, image)
        if image.name in used:
            continue
        has_a_place = image.spec.registry or (only_cluster and only_cluster.spec.registry)
        all_batch = bool(stack.clusters) and all(isinstance(c.spec, SchedulerKeys) for c in stack.clusters.values())
        if not image.spec.definition and (has_a_place or (len(stack.registries) == 1 and not all_batch)):
            with _collecting_findings(plan):
                built.append(images.built_image(stack, image, only_cluster))
        elif all_were_read:
            cause = f"image `{image.name}` is not built, since nothing uses it."
            plan.findings.append(image.origin.warning("unused-image", cause, "Use it, or give it a `registry`."))
    plan.images = {image.name: image for image in built}

"""What Kubernetes would refuse, or could not do as written."""

import re
from collections.abc import Iterator

from gpuyard import shell
from gpuyard.backends.kubernetes import container, manifests, names
from gpuyard.findings import Finding, Origin
from gpuyard.plan.model import ImageFile, Plan, Recipe, Server


def check(plan: Plan) -> Iterator[Finding]:
    for job in plan.jobs:
        if job.cluster.spec.kind == "kubernetes":
            cause = f"{job.subject}: jobs don't run on Kubernetes clusters."
            yield job.origin.at("cluster").error("unsupported", cause, "Use a batch cluster, or a service.")
    claims: dict[tuple[str, str], Server] = {}
    for server in plan.servers:
        if server.cluster.spec.kind != "kubernetes":
            continue
        for origin, rule, cause, fix in (*_naming(server), *_running(server), *_paths(server)):
            yield origin.error(rule, f"{server.subject}: {cause}", fix)
        if server.spec.storage:
            first = claims.setdefault((server.cluster.name, names.claim_name(server)), server)
            if first is not server:
                cause = f"{server.subject} would have the same volume as {first.subject}."
                yield server.origin.at("storage").error("invalid-value", cause, "Remove `of` from one of them.")


Fault = tuple[Origin, str, str, str]


def _naming(server: Server) -> Iterator[Fault]:
    origin, name = server.origin, names.object_name(server)
    if not re.fullmatch(r"[a-z]([a-z0-9-]{0,61}[a-z0-9])?", name):
        fix = "Use lower-case letters, digits and inner hyphens, starting with a letter: at most 63 with the owner."
        yield origin, "invalid-name", f"Kubernetes doesn't accept the name `{name}`.", fix
    if "public" in server.spec.model_fields_set and server.spec.public and not server.cluster.spec.domain:
        fix = "Add `domain:` to the cluster, or remove `public` and use `gpuyard open`."
        yield origin.at("public"), "missing-key", "it can't be public, since its cluster has no domain.", fix
    if server.request.gpu_model and not manifests.gpu_label_value(server):
        model, label = server.request.gpu_model, server.cluster.spec.gpu_label
        fix = f"Add `gpu_types: {{{model}: <the nodes' {label}>}}` to the cluster, or name no model."
        yield origin.at("gpus"), "gpu-model", f"the cluster's label for {model} GPUs isn't known.", fix


def _running(server: Server) -> Iterator[Fault]:
    origin = server.origin
    if isinstance(server.image, Recipe) or (isinstance(server.image, ImageFile) and server.image.path):
        yield origin.at("image"), "unsupported", "Kubernetes can't run a SIF.", "Use an image in a registry."
    if server.spec.storage and server.request.nodes > 1:
        fix = "Remove `storage`, and mount one of the cluster's `volumes` that many pods can share."
        yield origin.at("replicas"), "unsupported", "replicas can't share a volume of their own.", fix
    if not container.script(server):
        for name in container.environment(server).late:
            cause = f"{name} refers to one of the image's variables, and only `run` has a shell to expand it."
            yield origin.at("env", name), "unsupported", cause, "Use `run`, or write the value out in full."


def _paths(server: Server) -> Iterator[Fault]:
    targets = {"/dev/shm", container.workdir(server) if server.spec.storage else None}
    paths = [(server.origin.at("workdir"), server.spec.workdir or "")]
    for index, mount in enumerate(server.mounts):
        origin = server.origin.at("mounts", index)
        paths += [(origin, mount.path), (origin, mount.target)]
        if mount.target in targets:
            yield origin, "invalid-value", f"{mount.target} has a mount already.", "Choose another target."
        targets.add(mount.target)
    for origin, path in paths:
        if any(isinstance(part, shell.Variable) for part in shell.path_parts(path)):
            yield origin, "unsupported", f"Kubernetes can't expand `{path}`.", "Write the path out in full."

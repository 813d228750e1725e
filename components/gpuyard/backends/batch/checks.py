"""What no batch scheduler or container runtime could do as written."""

from collections.abc import Iterator

from gpuyard.findings import Finding
from gpuyard.plan.model import ImageFile, Job
from gpuyard.spec.cluster import Cluster
from gpuyard.spec.stack import Entry

_SEPARATORS = ",:\\"


def check_cluster(cluster: Entry[Cluster]) -> Iterator[Finding]:
    subject = f"cluster `{cluster.name}`"
    if cluster.spec.ssh is None:
        fix = "Add `ssh: user@host`, or `ssh: local` if you are on the login node."
        yield cluster.origin.error("missing-key", f"{subject} has no login node.", fix)
    if set(cluster.spec.dir) & set(_SEPARATORS):
        cause = f"{subject}: a container can't mount a folder whose path has a comma, colon or backslash."
        yield cluster.origin.at("dir").error("invalid-value", cause, "Choose another folder.")


def check_job(job: Job) -> Iterator[Finding]:
    origin, request = job.origin, job.request
    if not isinstance(job.image, ImageFile):
        fix = "Name one of the site's catalogue, or give a SIF's full path on the cluster."
        yield origin.at("image").error("unsupported", f"{job.subject}: a batch job's image must be a SIF.", fix)
    if job.spec.launch == "per-gpu" and not request.gpus:
        cause = f"{job.subject} starts one task for each GPU, and has none."
        yield origin.at("launch").error("invalid-value", cause, "Add `gpus:`, or remove `launch`.")
    if request.cpus and request.cpus % 1:
        cause = f"{job.subject}: a scheduler hands out whole CPUs."
        yield origin.at("cpus").error("invalid-value", cause, f"Set `cpus: {int(request.cpus) + 1}`.")
    paths = [(origin.at("output"), job.spec.output or "")]
    for index, mount in enumerate(job.mounts):
        paths.append((origin.at("mounts", index), mount.path + mount.target))
        if mount.volume.claim:
            cause = f"{job.subject}: only Kubernetes can mount a claim."
            yield origin.at("mounts", index).error("unsupported", cause, "Give the volume a `path`.")
    for place, path in paths:
        if set(path) & set(_SEPARATORS):
            cause = f"{job.subject}: a container can't mount a path that has a comma, colon or backslash."
            yield place.error("invalid-value", cause, "Mount a folder above it, or a link to it.")

"""Manifests as the first release rendered them, which differ from today's in their commands and one variable."""

from dataclasses import replace

from gpuyard import shell
from gpuyard.backends.kubernetes import code, container, job_container, job_manifests, names, objects, pod
from gpuyard.backends.kubernetes.objects import Known, Manifest
from gpuyard.execution import in_container
from gpuyard.execution.needs import Artifacts
from gpuyard.format_1 import as_first_planned, filled, supervisor, with_first_programs
from gpuyard.plan.model import BuiltImage, Job, Server
from gpuyard.plan.short_hash import short_hash


def job_version(job: Job, artifacts: Artifacts) -> str:
    job = as_first_planned(job)
    template = job_manifests.job_template(job, replace(objects.stand_ins(job, artifacts), pull_config=None))
    _put_in_the_command(job, template)
    built = isinstance(job.image, BuiltImage) and artifacts.image_version(job.image.recipe)
    return short_hash(template, job_container.recipe_of(job).stored(), built)


def cron_job(job: Job, known: Known, artifacts: Artifacts) -> Manifest:
    job = as_first_planned(job)
    manifest = job_manifests.cron_job(job, known, {job_manifests.VERSION_ANNOTATION: job_version(job, artifacts)})
    _put_in_the_command(job, manifest["spec"]["jobTemplate"])
    return manifest


def idle_command(server: Server) -> list[str]:
    text = "\n".join([*shell.exports(container.environment(server).late), str(container.script(server))])
    text = with_first_programs(text, in_container.JUPYTER_LAUNCHER, container.POD_AGENT)
    return [container.literal(word) for word in ("/bin/sh", "-c", supervisor(), text, "0")]


def _put_in_the_command(job: Job, template: Manifest) -> None:
    values = {"service": names.nodes_name(job), "own": pod.OWN_FOLDER, "unpack": code.UNPACK}
    name = "pod_job.sh.j2" if job.spec.run else "pod_prepare.sh.j2"
    command = [
        "/bin/sh",
        "-ec",
        filled(name, job=job, several=job.request.nodes > 1, patience=pod.GRACE_S - 2, **values),
    ]
    if job.spec.run:
        ranks = job.request.gpus if job.spec.launch == "per-gpu" else 0
        run = job_container.entered(job, in_container.runnable(job.spec.run))
        command += ["gpuyard", "/bin/sh", "-c", supervisor(), run, str(ranks)]
    pod_spec = template["spec"]["template"]["spec"]
    ours = [
        each
        for each in (*(pod_spec.get("initContainers") or ()), *pod_spec["containers"])
        if each["name"] in names.OUR_CONTAINERS
    ]
    for each in ours:
        each["env"] = [
            entry for entry in each["env"] if entry["name"] != "PYTHONUNBUFFERED" or entry["name"] in job.env
        ]
    own = next(each for each in ours if each["name"] == (names.CONTAINER if job.spec.run else "prepare"))
    own["command"] = [container.literal(word) for word in command]

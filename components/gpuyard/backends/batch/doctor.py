"""The checks of a batch cluster, from its login node."""

from collections.abc import Iterator, Sequence

from gpuyard import shell
from gpuyard.backends.batch.cluster import BatchCluster
from gpuyard.discovery.answers import NOT_FOUND, Answer, Answers, ask
from gpuyard.doctor.check import Check, failed, ok, warning
from gpuyard.doctor.examiner import Examiner
from gpuyard.doctor.machine import check_machine
from gpuyard.interfaces.scheduler import scheduler_of
from gpuyard.plan.model import ImageFile, Job
from gpuyard.remote.host import Host
from gpuyard.remote.transport import Transport

_MOST_NAMED = 5


def check(examiner: Examiner, name: str, cluster: BatchCluster) -> Iterator[Check]:
    transport = examiner.log_in(Host.of(dict(cluster)))
    stack = str(examiner.plan.identity)
    yield from check_machine(transport, cluster.dir, cluster.roomier_dir, stack)
    yield from _login_node(transport, cluster, [job for job in examiner.plan.jobs if job.cluster.name == name])
    yield from examiner.check_images(name)


def _login_node(transport: Transport, cluster: BatchCluster, jobs: Sequence[Job]) -> Iterator[Check]:
    scheduler = scheduler_of(cluster.kind)
    with_images = (job for job in jobs if job.image)
    modules = {(job.spec.modules, cluster.queue_or_cluster(job.request.queue).modules) for job in with_images}
    modules = modules if jobs else {((), ())}
    runtimes = ["\n".join([*cluster.runtime_preamble(*own), '"$GPUYARD_RUNTIME" --version']) for own in modules]
    used = sorted({job.image.path for job in jobs if isinstance(job.image, ImageFile)})
    listed = {name: path for name, path in cluster.images.items() if path.startswith(shell.FULL_PATH_STARTS)}
    questions = {
        "scheduler": f"{{\n{scheduler.live_query()}\n}} >/dev/null",
        **scheduler.doctor_questions,
        **{script: script for script in runtimes},
        "automount": "\n".join(["true", *cluster.automount_lines()]),
        **{path: f"[ -r {shell.path(path)} ]" for path in (*used, *listed.values())},
    }
    answers = ask(transport, questions)
    yield _scheduler(answers["scheduler"], cluster)
    if not answers["scheduler"].status:
        yield from scheduler.doctor(answers, cluster, jobs)
    yield from dict.fromkeys(_runtime(answers[script], cluster) for script in sorted(runtimes))
    if listed:
        yield _catalogue(answers, listed)
    for path in used:
        fix = "Correct the workload's `image`, or the path in the cluster's `images`."
        yield failed("image", f"{path} is missing or unreadable.", fix) if answers[path].status else ok("image", path)


def _scheduler(answer: Answer, cluster: BatchCluster) -> Check:
    if answer.status == NOT_FOUND:
        fix = "Set the cluster's `ssh` to its login node, and check its `kind`."
        return failed("scheduler", f"A login shell there has no {cluster.kind} commands.", fix)
    if answer.status:
        fix = "Try again later, and see the site's status page. That says nothing about your jobs."
        return failed("scheduler", f"It does not answer: {answer.complaint}.", fix)
    return ok("scheduler", f"{cluster.kind} answers")


def _runtime(answer: Answer, cluster: BatchCluster) -> Check:
    if not answer.status:
        return ok("runtime", answer.text.rpartition("\n")[2])
    is_absent = "no container runtime" in answer.errors
    cause = f"No {cluster.runtime or 'Apptainer or Singularity'} is on PATH" if is_absent else answer.complaint
    fix = "Name its module in the cluster's `modules`. `gpuyard discover` finds it, as does `module avail`."
    # A site that pulls images in a job may have the runtime on compute nodes only.
    return failed("runtime", f"{cause}.", fix, is_fatal=not (is_absent and cluster.sif.pull == "job"))


def _catalogue(answers: Answers, listed: dict[str, str]) -> Check:
    missing = [name for name, path in listed.items() if answers[path].status]
    if not missing:
        return ok("catalogue", f"{len(listed)} of {len(listed)} images are there")
    names = ", ".join(missing[:_MOST_NAMED]) + ", ..." * (len(missing) > _MOST_NAMED)
    cause = f"{len(missing)} of the site's {len(listed)} images are missing: {names}."
    return warning("catalogue", cause, "Before you use one, give its path in the cluster's `images`.")

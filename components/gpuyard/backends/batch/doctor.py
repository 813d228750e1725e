"""The checks of a Slurm or PBS cluster, from its login node."""

from collections.abc import Iterator, Sequence

from gpuyard import shell
from gpuyard.backends.batch.script import runtime_preamble
from gpuyard.backends.schedulers import SCHEDULERS
from gpuyard.discovery.answers import NOT_FOUND, Answer, Answers, ask
from gpuyard.doctor.check import Check, failed, ok, skipped
from gpuyard.findings import suggest
from gpuyard.plan.model import ImageFile, Job
from gpuyard.plan.requests import scheduler_queue
from gpuyard.remote.transport import Transport
from gpuyard.schedulers.slurm import discovery
from gpuyard.schedulers.slurm.text import records
from gpuyard.spec.cluster import Cluster

_MOST_NAMED = 5
# A job can run in a hidden partition.
_OF_SLURM = {"partitions": "scontrol --all -o show partition", "accounts": discovery.QUESTIONS["accounts"]}


def check(transport: Transport, cluster: Cluster, jobs: Sequence[Job]) -> Iterator[Check]:
    modules = {(job.spec.modules, cluster.queue_or_cluster(job.request.queue).modules) for job in jobs} or {((), ())}
    runtimes = ["\n".join([*runtime_preamble(cluster, *own), '"$GPUYARD_RUNTIME" --version']) for own in modules]
    used = sorted({job.image.path for job in jobs if isinstance(job.image, ImageFile)})
    listed = {name: path for name, path in cluster.images.items() if path.startswith(shell.FULL_PATH_STARTS)}
    questions = {
        "scheduler": f"{{\n{SCHEDULERS[cluster.kind].live_query()}\n}} >/dev/null",
        **(_OF_SLURM if cluster.kind == "slurm" else {}),
        **{script: script for script in runtimes},
        "automount": "\n".join(["true", *(f"ls {shell.path(path)} >/dev/null" for path in cluster.automount)]),
        **{path: f"[ -r {shell.path(path)} ]" for path in (*used, *listed.values())},
    }
    answers = ask(transport, questions)
    yield _scheduler(answers["scheduler"], cluster)
    if cluster.kind == "slurm" and not answers["scheduler"].status:
        yield from _partitions(answers["partitions"], cluster, jobs)
        yield from _accounts(answers["accounts"], cluster, jobs)
    yield from dict.fromkeys(_runtime(answers[script], cluster) for script in sorted(runtimes))
    if listed:
        yield _catalogue(answers, listed)
    for path in used:
        fix = "Correct the workload's `image`, or the path in the cluster's `images`."
        yield failed("image", f"{path} is missing or unreadable.", fix) if answers[path].status else ok("image", path)


def _scheduler(answer: Answer, cluster: Cluster) -> Check:
    if answer.status == NOT_FOUND:
        fix = "Set the cluster's `ssh` to its login node, and check its `kind`."
        return failed("scheduler", f"A login shell there has no {cluster.kind} commands.", fix)
    if answer.status:
        fix = "Try again later, and see the site's status page. That says nothing about your jobs."
        return failed("scheduler", f"It does not answer: {answer.complaint}.", fix)
    return ok("scheduler", f"{cluster.kind} answers")


def _partitions(answer: Answer, cluster: Cluster, jobs: Sequence[Job]) -> Iterator[Check]:
    states = {found["PartitionName"]: found.get("State") for found in records(answer.text, "PartitionName")}
    named = {scheduler_queue(job) for job in jobs} if cluster.queue_directive == "partition" else set()
    for name in sorted(filter(None, named)):
        if answer.status:
            yield skipped("queue", f"Slurm doesn't list its partitions: {answer.complaint}.")
        elif name not in states:
            fix = f"{suggest(name, states)} `gpuyard discover` writes a profile with the site's queues."
            yield failed("queue", f"Slurm shows you no partition `{name}`.", fix.strip())
        elif states[name] != "UP":
            yield failed("queue", f"The partition `{name}` is {states[name]}.", "Wait, or give another `queue`.")
        else:
            yield ok("queue", name)


def _accounts(answer: Answer, cluster: Cluster, jobs: Sequence[Job]) -> Iterator[Check]:
    yours = answer.text.lower().split()
    for account in sorted(filter(None, {job.request.account for job in jobs} or {cluster.account})):
        if not yours:
            yield skipped("account", f"Slurm doesn't say whether {account} is yours.")
        elif account.lower() in yours:
            yield ok("account", account)
        else:
            yield failed("account", f"`{account}` is not an account of yours.", suggest(account, yours))


def _runtime(answer: Answer, cluster: Cluster) -> Check:
    if not answer.status:
        return ok("runtime", answer.text.rpartition("\n")[2])
    is_absent = "no container runtime" in answer.errors
    cause = f"No {cluster.runtime or 'Apptainer or Singularity'} is on PATH" if is_absent else answer.complaint
    fix = "Name its module in the cluster's `modules`. `gpuyard discover` finds it, as does `module avail`."
    # A site that pulls images in a job may have the runtime on compute nodes only.
    return failed("runtime", f"{cause}.", fix, matters=not (is_absent and cluster.sif.pull == "job"))


def _catalogue(answers: Answers, listed: dict[str, str]) -> Check:
    missing = [name for name, path in listed.items() if answers[path].status]
    if not missing:
        return ok("catalogue", f"{len(listed)} of {len(listed)} images are there")
    names = ", ".join(missing[:_MOST_NAMED]) + ", ..." * (len(missing) > _MOST_NAMED)
    cause = f"{len(missing)} of the site's {len(listed)} images are missing: {names}."
    return failed("catalogue", cause, "Before you use one, give its path in the cluster's `images`.", matters=False)

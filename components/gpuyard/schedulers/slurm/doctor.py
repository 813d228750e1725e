"""Whether Slurm has the partitions and the accounts that a stack names."""

from collections.abc import Iterator, Sequence

from gpuyard.discovery.answers import Answer, Answers
from gpuyard.doctor.check import Check, failed, ok, skipped
from gpuyard.findings import suggest
from gpuyard.plan.model import Job
from gpuyard.plan.requests import scheduler_queue
from gpuyard.schedulers.slurm.cluster import SlurmCluster
from gpuyard.schedulers.slurm.text import records
from gpuyard.spec.cluster import Cluster


def check(answers: Answers, cluster: Cluster, jobs: Sequence[Job]) -> Iterator[Check]:
    assert isinstance(cluster, SlurmCluster)
    yield from _partitions(answers["partitions"], cluster, jobs)
    yield from _accounts(answers["accounts"], cluster, jobs)


def _partitions(answer: Answer, cluster: SlurmCluster, jobs: Sequence[Job]) -> Iterator[Check]:
    states = {found["PartitionName"]: found.get("State") for found in records(answer.text, "PartitionName")}
    named = {scheduler_queue(job) for job in jobs} if cluster.queue_directive == "partition" else set()
    # The answer is about the login node's own cluster.
    named = set() if cluster.slurm_cluster else named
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


def _accounts(answer: Answer, cluster: SlurmCluster, jobs: Sequence[Job]) -> Iterator[Check]:
    yours = answer.text.lower().split()
    for account in sorted(filter(None, {job.request.account for job in jobs} or {cluster.account})):
        if not yours:
            yield skipped("account", f"Slurm doesn't say whether {account} is yours.")
        elif account.lower() in yours:
            yield ok("account", account)
        else:
            yield failed("account", f"`{account}` is not an account of yours.", suggest(account, yours))

"""What a site needs of some of its jobs. It is added last, so a profile that learns more resubmits nothing."""

from dataclasses import replace

from gpuyard.backends.batch.cluster import BatchCluster, Extra
from gpuyard.plan.directives import passed_through
from gpuyard.plan.model import Job

_WITHOUT_THE_VARIABLES = {
    "--cleanenv": (),
    "-e": (),
    **dict.fromkeys(("--containall", "-C"), ("--contain", "--pid", "--ipc")),
}


def extras_of(job: Job) -> list[Extra]:
    holds = {"image" if job.image else "no-image", *["nodes"] * (job.request.nodes > 1)}
    return [extra for extra in job.on(BatchCluster).extras if holds.issuperset(extra.when)]


def with_extras(job: Job) -> Job:
    if not (extras := extras_of(job)):
        return job
    env = {name: value for extra in extras for name, value in extra.env.items()}
    given = passed_through(job)
    directives = {name: value for extra in extras for name, value in extra.directives.items() if name not in given}
    request = replace(job.request, directives={**directives, **job.request.directives})
    return replace(job, env=env | dict(job.env), request=request)


def runtime_options(job: Job) -> list[str]:
    """An option that would keep even the job's own variables out has the effect of `clean_env` instead."""
    written = [
        *job.on(BatchCluster).runtime_options,
        *(word for each in extras_of(job) for word in each.runtime_options),
    ]
    return [word for option in written for word in _WITHOUT_THE_VARIABLES.get(option, [option])] if job.image else []


def has_clean_env(job: Job) -> bool:
    return job.spec.clean_env or bool(
        job.image and _WITHOUT_THE_VARIABLES.keys() & {*job.on(BatchCluster).runtime_options}
    )

"""Whether a job's data is whole on its cluster. A purge can come at any time, so this is never remembered."""

from collections.abc import Iterator

from gpuyard.findings import Finding, counted
from gpuyard.interfaces.control import JobControl
from gpuyard.plan.model import Job


def check(job: Job, control: JobControl) -> Iterator[Finding]:
    if not job.data:
        return
    links = [link.path for link in control.artifacts.data(job)]
    with control.data_stores(job) as stores:
        for title, store in stores.items():
            conditions = store.conditions(links)
            for index, (data, found) in enumerate(zip(job.data, map(conditions.get, links), strict=True)):
                if not found or found.lacking:
                    state = (
                        f"lacks {counted(found.lacking, 'file')}, such as {found.examples[0]}," if found else "is gone"
                    )
                    cause = f"{job.subject}: {data.subject} {state} on {title}."
                    yield job.origin.at("data", index).error("missing-data", cause, control.run_up)

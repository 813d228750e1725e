"""Submitting so that a lost connection never means two runs, or one that nobody knows of."""

import fcntl
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path

from gpuyard.cli.session import Session, say
from gpuyard.execution.declaration import Declaration, declaration_of
from gpuyard.execution.launch import Launch
from gpuyard.execution.run import Run
from gpuyard.execution.tags import new_token
from gpuyard.findings import GpuyardError
from gpuyard.interfaces.control import JobControl
from gpuyard.plan.model import Job
from gpuyard.plan.short_hash import short_hash
from gpuyard.plan.sums import cache_folder
from gpuyard.remote.transport import UnreachableError
from gpuyard.rules.cost import Cost
from gpuyard.spec.cluster import Cluster
from gpuyard.spec.stack import Entry


def launch_of(session: Session, job: Job, is_own: bool = False, resumes: Run | None = None) -> Launch:
    made = declaration_of(job, (control := session.control(job.cluster)).artifacts)
    made = made if all(each["version"] for each in made.data.values()) else made.with_data(control.data_versions(job))
    return Launch(replace(made, is_own=is_own).with_commit(job.root), resumes)


def submit_job(session: Session, job: Job, launch: Launch | None = None) -> str:
    launch = launch or launch_of(session, job)
    confirm_budget(session, job.cluster, launch.declaration, job.spec.waive)
    return submit_once(session, job.cluster, launch, lambda control, signed: control.submit(job, signed))


def confirm_budget(session: Session, cluster: Entry[Cluster], made: Declaration, waived: Collection[str]) -> None:
    spec = cluster.spec
    if spec.budget is None or not spec.budget_period or not made.price or "budget" in (*waived, *spec.waive):
        return
    from gpuyard.history.record import records_of
    from gpuyard.history.usage import committed

    taken = committed(records_of(session.control(cluster), (), with_former_jobs=True), time.time() - spec.budget_period)
    if taken + (most := made.price["at_most"] or 0) > spec.budget:
        spent, asked, budget = (Cost(amount, made.price["unit"]) for amount in (taken, most, spec.budget))
        cause = f"`{made.name}` may cost {asked}. Of the budget of {budget}, {spent} is spent or held by live runs."
        raise GpuyardError(cause, "Ask for less `time`, raise `budget`, or wait. `gpuyard usage` shows what was spent.")


def submit_once(
    session: Session, cluster: Entry[Cluster], launch: Launch, start: Callable[[JobControl, Launch], str]
) -> str:
    """Returns the run's id. Its token is in a file on this machine for as long as the outcome is not known."""
    name, made = launch.name, launch.declaration
    # A commit in between changes nothing of what is submitted.
    same = replace(made, code=made.code and {"hash": made.code["hash"]}).stored()
    what = short_hash(str(session.plan.stack.file.root), cluster.name, same, launch.resumes and launch.resumes.id)
    folder, token = cache_folder() / "submissions", new_token()
    with ExitStack() as locks:
        for left in _abandoned(folder, what, locks):
            found = session.control(cluster).settle(name, left.suffix[1:])
            left.unlink(missing_ok=True)
            if found:
                say(f"The submission that was cut off has made {name}@{found}. Submit again for another run.")
                return found
        pending = folder / f"{what}.{token}"
        # Without a cache, all but the finding of a run by a later command still works.
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            fcntl.flock(locks.enter_context(pending.with_name(token).open("w")), fcntl.LOCK_EX)
            pending.with_name(token).rename(pending)
        try:
            run_id = start(session.control(cluster), replace(launch, token=token))
        except UnreachableError as error:
            run_id = _found_after(error, session, cluster, name, token)
        except GpuyardError:
            _forget(pending)
            raise
        _forget(pending)
        return run_id


def _forget(pending: Path) -> None:
    with suppress(OSError):
        pending.unlink()


def _abandoned(folder: Path, what: str, locks: ExitStack) -> Iterator[Path]:
    """A file that is locked belongs to a command that is still at work."""
    for path in folder.glob(f"{what}.*"):
        try:
            fcntl.flock(locks.enter_context(path.open()), fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError:
            continue
        if path.exists():
            yield path


def _found_after(error: UnreachableError, session: Session, cluster: Entry[Cluster], name: str, token: str) -> str:
    try:
        found = session.control(cluster, anew=True).settle(name, token)
    except GpuyardError:
        fix = "Repeat the command. It looks for that run first, and so never submits twice."
        raise UnreachableError(f"{error.cause}\n  It is not known whether `{name}` went in.", fix) from None
    if found is None:
        raise UnreachableError(f"{error.cause}\n  `{name}` was not submitted.", error.fix)
    return found

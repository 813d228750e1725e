"""Submitting so that a lost connection never means two runs, or one that nobody knows of."""

import fcntl
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from pathlib import Path

from gpuyard.cli.session import Session, say
from gpuyard.execution.needs import Artifacts
from gpuyard.execution.tags import new_token
from gpuyard.execution.version import declared_version
from gpuyard.findings import GpuyardError
from gpuyard.plan.model import Job
from gpuyard.plan.short_hash import short_hash
from gpuyard.plan.sums import cache_folder
from gpuyard.remote.transport import UnreachableError


def submit_once(session: Session, job: Job) -> str:
    """Returns the run's id. Its token is in a file on this machine for as long as the outcome is not known."""
    what = short_hash(str(job.root), job.full_name, declared_version(job, Artifacts()), job.arguments)
    folder, token = cache_folder() / "submissions", new_token()
    with ExitStack() as locks:
        for left in _abandoned(folder, what, locks):
            found = session.control(job.cluster).settle(job, left.suffix[1:])
            left.unlink(missing_ok=True)
            if found:
                say(f"The submission that was cut off has made {job.name}@{found}. Submit again for another run.")
                return found
        pending = folder / f"{what}.{token}"
        # Without a cache, all but the finding of a run by a later command still works.
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            fcntl.flock(locks.enter_context(pending.with_name(token).open("w")), fcntl.LOCK_EX)
            pending.with_name(token).rename(pending)
        try:
            run_id = session.control(job.cluster).submit(job, token)
        except UnreachableError as error:
            run_id = _found_after(error, session, job, token)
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


def _found_after(error: UnreachableError, session: Session, job: Job, token: str) -> str:
    try:
        found = session.control(job.cluster, anew=True).settle(job, token)
    except GpuyardError:
        fix = "Repeat the command. It looks for that run first, and so never submits twice."
        raise UnreachableError(f"{error.cause}\n  It is not known whether `{job.name}` went in.", fix) from None
    if found is None:
        raise UnreachableError(f"{error.cause}\n  `{job.name}` was not submitted.", error.fix)
    return found

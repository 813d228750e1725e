"""The commands that go from an edit, or from an earlier run, to a result: `run` and `rerun`."""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, cast

import typer

from gpuyard import kinds, shell
from gpuyard.cli import one_run, options, preflight
from gpuyard.cli.following import follow_to_the_end, size_and_cost
from gpuyard.cli.session import Session, describe, say
from gpuyard.cli.submitting import confirm_budget, launch_of, submit_job, submit_once
from gpuyard.execution.declaration import HIDDEN, Declaration, declaration_of
from gpuyard.execution.launch import Launch
from gpuyard.execution.run import Run
from gpuyard.findings import GpuyardError
from gpuyard.interfaces.control import BehindError
from gpuyard.plan.arguments import with_arguments, with_only
from gpuyard.plan.model import Job, Plan
from gpuyard.spec.base import BadValueError
from gpuyard.spec.cluster import Cluster
from gpuyard.spec.stack import Entry
from gpuyard.spec.units import parse_duration

if TYPE_CHECKING:
    from gpuyard.backends.maker import Maker
    from gpuyard.history.record import Record

Detach = Annotated[bool, typer.Option("--detach", "-d", help="Print the run's id, and don't follow it.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="If `pulumi up` is needed, run it without asking.")]


def run(
    name: options.Name,
    arguments: Annotated[
        list[str] | None, typer.Argument(help="After `--`: the command's own.", show_default=False)
    ] = None,
    settings: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="A key for this run alone, as env.LR=0.5; repeat it."),
    ] = None,
    stack: options.Stack = None,
    cluster: Annotated[str | None, options.cluster_option("Any of the stack's, or `here` for this machine.")] = None,
    resume: Annotated[str | None, typer.Option(metavar="ID", help="Go on in that run's OUTPUT_DIR.")] = None,
    rehearse: Annotated[
        str | None, typer.Option(metavar="TIME", help="First try the command for this long, such as 3m.")
    ] = None,
    no_preflight: preflight.Skipped = False,
    detach: Detach = False,
    yes: Yes = False,
) -> None:
    """Send a job's code as it is now, submit it, and follow its log. It fails if the run does."""
    if arguments and sys.argv[-len(arguments) - 1 :] != ["--", *arguments]:
        raise typer.BadParameter(
            f"`{arguments[0]}` is out of place. Put the command's arguments after `--`, and keys after --set."
        )
    if malformed := [text for text in settings or () if not text.partition("=")[0] or "=" not in text]:
        raise typer.BadParameter(f"`{malformed[0]}` is not KEY=VALUE.", param_hint="--set")
    values = dict(text.split("=", 1) for text in settings or ())
    cluster, earlier = values.pop("cluster", None) or cluster, None
    if rehearse and resume:
        raise typer.BadParameter("A rehearsal starts with an empty folder, so give --rehearse or --resume.")
    try:
        seconds = parse_duration(rehearse) if rehearse else None
    except BadValueError as error:
        raise typer.BadParameter(str(error), param_hint="--rehearse") from None
    session = Session(stack, must_be_valid=True, about="" if cluster else name)
    if not no_preflight:
        preflight.read_ahead(session, name)
    if resume:
        _, control, (earlier, *_) = Session(stack, cluster).runs(f"{name}@{resume.rpartition('@')[2]}")
        earlier, cluster = _to_resume(earlier), control.cluster.name
        for made in control.declarations(name, earlier.id).values():
            _warn_of_dropped_settings(made, earlier, values, arguments or ())
    job = _prepared(session, name, cluster, values, yes, arguments or ())
    if not no_preflight:
        preflight.stop_on_errors(session, job)
    if (seconds := seconds or job.spec.rehearse) and not resume:
        from gpuyard.cli.rehearsing import start_after_a_rehearsal

        start_after_a_rehearsal(session, job, seconds, arguments or (), detach)
    _start(session, job, detach, earlier)


def rerun(
    target: options.Target,
    stack: options.Stack = None,
    cluster: options.Cluster = None,
    failed: Annotated[
        bool, typer.Option("--failed", help="Only the points that failed, with the current code, in the same folder.")
    ] = False,
    detach: Detach = False,
    yes: Yes = False,
) -> None:
    """Repeat a run with its own code and settings, in a new folder, and follow its log."""
    from gpuyard.cli.records import find_record

    record = find_record(session := Session(stack, cluster), target)
    if failed:
        _run_the_failed(Session(stack, must_be_valid=True), record, detach, yes)
        return
    launch, entry = Launch(replace(record.declaration(), is_own=True)), record.control.cluster
    confirm_budget(session, entry, launch.declaration, launch.declaration.keys.get("waive", ()))
    maker = _maker(session, session.plan)
    run_id = submit_once(session, entry, launch, lambda control, signed: control.repeat(record.run, signed, maker))
    _follow(session, entry, launch, run_id, detach)


def _prepared(
    session: Session,
    name: str,
    cluster: str | None,
    values: Mapping[str, str],
    yes: bool,
    arguments: Sequence[str],
) -> Job:
    """Returns the job of this run, once all that it needs but its code is on its cluster."""
    entry = session.clusters([cluster])[0] if cluster else session.job(name).cluster
    everywhere = session.named(name)
    declared = cast(Job, next((each for each in everywhere if each.cluster.name == entry.name), everywhere[0]))
    if session.is_server(declared) or declared.notebook:
        raise GpuyardError(f"{declared.subject} is not a job.", f"Use `gpuyard open {name}`.")
    is_moved = declared.cluster.name != entry.name
    values = {**(_for_the_move(session, declared, entry, values) if is_moved else {}), **values}
    plan, job = (
        one_run.planned(session.plan, declared, entry, values) if values or is_moved else (session.plan, declared)
    )
    plan.raise_errors()
    assert job
    job = with_arguments(job, arguments)
    for finding in plan.findings:
        if f"job `{name}`" in finding.message or str(finding.file).startswith("--set"):
            say(str(finding))
    if is_moved:
        one_run.remember_move(plan.stack.file, name, entry.name)
    else:
        _confirm_deployed(session, declared, yes)
    # A variable changes nothing that has to be made.
    if is_moved or any(not key.startswith(("env.", "sweep")) for key in values):
        session.control(entry).provide(job, _maker(session, plan))
    return job


def _for_the_move(session: Session, declared: Job, entry: Entry[Cluster], given: Mapping[str, str]) -> dict[str, str]:
    changes = one_run.adapted(declared, entry)
    if entry.spec.kind == kinds.THIS_MACHINE and declared.request.gpus:
        alone = replace(declared, cluster=entry, spec=declared.spec.model_copy(update={"hosts": ()}))
        gpus = min(declared.request.gpus, session.control(entry).gpus_at_hand(alone) or 0)
        changes |= {"gpus": str(gpus)} if gpus < declared.request.gpus or declared.request.gpu_model else {}
        changes |= {"launch": ""} if declared.spec.launch == "per-gpu" and not gpus else {}
    if news := [
        f"with `{key}: {text}`" if text else f"without `{key}`" for key, text in changes.items() if key not in given
    ]:
        say(f"On `{entry.name}` it runs {', '.join(news)}.")
    return changes


def _confirm_deployed(session: Session, declared: Job, yes: bool) -> None:
    try:
        session.control(declared.cluster).expect_a_submission(declared)
        session.control(declared.cluster).confirm_current(declared, but_for_code=True)
    except BehindError as behind:
        from gpuyard.cli.converge import catch_up

        catch_up(session, declared.cluster.name, behind, yes)
        session.control(declared.cluster, anew=True).confirm_current(declared, but_for_code=True)


def _maker(session: Session, plan: Plan) -> "Maker":
    from gpuyard.backends.maker import Maker
    from gpuyard.cli.converge import secret_reader

    return Maker(plan, secret_reader(session), say)


def _to_resume(earlier: Run) -> Run:
    if earlier.is_live:
        cause = f"{describe(earlier)} Two runs would write to its folder."
        raise GpuyardError(cause, f"Wait for its end, or run `gpuyard cancel {earlier.name}@{earlier.id}`.")
    if not earlier.output:
        raise GpuyardError(f"{describe(earlier)} It has no folder to go on in.", "Name a run that has started.")
    return earlier


def _warn_of_dropped_settings(
    made: Declaration, earlier: Run, values: Mapping[str, str], arguments: Sequence[str]
) -> None:
    own = (f"--set={key}={text}" for key, text in made.overrides.items() if text and key not in (*values, "cluster"))
    if dropped := [*own, *(["--", *made.args] if made.args and not arguments else ())]:
        say(f"warning: {earlier.name}@{earlier.id} had {shell.join(dropped)}, and this run has not.")


def _run_the_failed(session: Session, record: "Record", detach: bool, yes: bool) -> None:
    made, earlier = record.declaration(), _to_resume(record.run)
    if not (failed := [each.point for each in record.points if each.state != "succeeded"]):
        raise GpuyardError(f"Nothing of {record.title} has failed.", "Leave out --failed to repeat it all.")
    if HIDDEN in " ".join([*made.args, *made.overrides.values()]):
        raise GpuyardError(
            f"The record of {record.title} leaves out a token that it was given.", "Use `gpuyard run --resume`."
        )
    values = {key: text for key, text in made.overrides.items() if key != "cluster"}
    job = _prepared(session, made.name, record.control.cluster.name, values, yes, made.args)
    now = declaration_of(job, session.control(job.cluster).artifacts).points
    numbers = {point.folder: number for number, point in enumerate(now)} or {"": 0}
    if gone := [point for point in failed if point.folder not in numbers]:
        which = gone[0].folder or "without values"
        cause = f"`{made.name}` no longer has the point {which}, which failed in {record.title}."
        raise GpuyardError(cause, "Put it back into the sweep, or use `gpuyard run`.")
    job = with_only(job, [numbers[point.folder] for point in failed]) if now else job
    _start(session, job, detach, earlier)


def _start(session: Session, job: Job, detach: bool, resumes: Run | None) -> None:
    launch = launch_of(session, job, is_own=True, resumes=resumes)
    _follow(session, job.cluster, launch, submit_job(session, job, launch), detach)


def _follow(session: Session, cluster: Entry[Cluster], launch: Launch, run_id: str, detach: bool) -> None:
    say(f"Submitted {launch.name}@{run_id} to {cluster.name}: {size_and_cost(launch.declaration)}.")
    if detach:
        print(run_id)
        raise typer.Exit
    raise typer.Exit(0 if follow_to_the_end(session, cluster, launch.declaration, run_id).state == "succeeded" else 1)

"""The `discover` command."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gpuyard.cli import options
from gpuyard.cli.output import write_file
from gpuyard.cli.session import Session, say
from gpuyard.findings import GpuyardError, Origin
from gpuyard.spec.cluster import kinds_with, model_of
from gpuyard.spec.validation import validate

if TYPE_CHECKING:
    SshKind = StrEnum
else:
    SshKind = StrEnum("SshKind", {kind: kind for kind in kinds_with("jump")})


def discover(
    addresses: Annotated[
        list[str] | None,
        typer.Argument(metavar="[ADDRESS]...", help="A login node, `local`, or Podman hosts.", show_default=False),
    ] = None,
    context: Annotated[str | None, typer.Option(help="Or a context of your kubeconfig.")] = None,
    cluster: Annotated[str | None, options.cluster_option("Or a cluster of the stack.")] = None,
    stack: options.Stack = None,
    namespace: Annotated[str | None, typer.Option(help="By default, the context's.")] = None,
    jump: Annotated[str | None, typer.Option(help="A host to reach ADDRESS through.")] = None,
    kind: Annotated[SshKind | None, typer.Option(help="For an ADDRESS that has several.")] = None,
    out: Annotated[Path | None, typer.Option("--out", "-o", help="A new file; by default, standard output.")] = None,
) -> None:
    """Write a site profile from a live cluster, which is only read."""
    from gpuyard.discovery import survey

    if sum(map(bool, (addresses, context, cluster))) != 1:
        raise typer.BadParameter("Give an SSH address or `local`, or --context NAME, or --cluster NAME.")
    for option, is_stray, needs in (
        ("--namespace", namespace and not context, "--context"),
        ("--jump", jump and not addresses, "an address"),
        ("--kind", kind and not addresses, "an address"),
        ("--stack", stack and not cluster, "--cluster"),
    ):
        if is_stray:
            raise typer.BadParameter(f"{option} goes with {needs}.")
    # This is checked before the login, which may cost a one-time password.
    if out and (out.exists() or out.is_symlink()):
        raise GpuyardError(f"{out} exists, and was left alone.", "Give another --out, and compare the two.")
    if cluster:
        draft = survey.of_cluster(Session(stack).clusters([cluster])[0].spec)
    elif context:
        draft = survey.of_context(context, namespace)
    else:
        draft = survey.of_addresses(list(dict.fromkeys(addresses or ())), jump, kind and kind.value)
    if out is None:
        print(draft.text(), end="")
    else:
        write_file(out, draft.text(), mode="x", fix="Give another --out.")
        say(f"Wrote {out}. Its end lists what was guessed or not learnt.")
        # A bare name could be taken for a built-in profile's.
        say(f"Use it in a cluster as `site: {out if out.suffix or out.parent.name else f'./{out}'}`.")
    validate(model_of(draft.values["kind"]), draft.values, Origin(), "the profile needs an edit")

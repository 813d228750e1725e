"""The `init` command."""

import shutil
import sys
import textwrap
from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gpuyard import kinds
from gpuyard.backends.batch.cluster import BatchCluster
from gpuyard.cli import completion, options
from gpuyard.cli.output import write_file
from gpuyard.findings import GpuyardError
from gpuyard.interfaces.artifact import slug
from gpuyard.interfaces.scheduler import schedulers
from gpuyard.spec.cluster import kinds_with
from gpuyard.spec.text_file import shown
from gpuyard.start.pulumi_cli import PulumiCli

if TYPE_CHECKING:
    from gpuyard.start.first_stack import Answers

    KindChoice = StrEnum
else:
    KindChoice = StrEnum("KindChoice", {kind: kind for kind in kinds.KINDS})


class Forge(StrEnum):
    github = "github"
    gitlab = "gitlab"


_INSTALL = "The Pulumi CLI is missing. Install it in ~/.pulumi/bin?"


def init(
    folder: Annotated[Path, typer.Argument(help="By default, this one.", show_default=False)] = Path(),
    site: options.Site = None,
    kind: Annotated[KindChoice | None, typer.Option(help="Without a site, what runs the work.")] = None,
    ssh: Annotated[str | None, typer.Option(help="USER@HOST, an alias, or `local` for this machine.")] = None,
    account: Annotated[str | None, typer.Option(help="Who pays.")] = None,
    cluster_dir: Annotated[str | None, typer.Option("--dir", help="The stack's folder on the cluster.")] = None,
    namespace: Annotated[str | None, typer.Option(help="On Kubernetes.")] = None,
    image: Annotated[str | None, typer.Option(help="The first job's: a SIF's path, or a reference.")] = None,
    module: Annotated[str | None, typer.Option(help="The module with Apptainer or Singularity.")] = None,
    name: Annotated[str | None, typer.Option(help="The project's; by default, its folder's.")] = None,
    stack: Annotated[
        str | None, typer.Option("--stack", "-s", help="By default, `dev`.", autocompletion=completion.stack_names)
    ] = None,
    ci: Annotated[Forge | None, typer.Option(help="Also write the file with which it reviews pull requests.")] = None,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Ask nothing, as without a terminal.")] = False,
    discover: Annotated[bool, typer.Option("--discover", help="Log in to --ssh, and write its profile.")] = False,
    install_pulumi: Annotated[bool, typer.Option("--install-pulumi", help="If it is missing, into ~/.pulumi.")] = False,
) -> None:
    """Make a project with a first stack. In a project, add or select a stack."""
    from gpuyard.start import next_steps, project
    from gpuyard.start.first_stack import Answers, first_stack
    from gpuyard.start.new_files import is_taken

    target = project.find_target(folder, name, stack)
    project.refuse_clashes(target)
    may_ask = not yes and bool(sys.stdin) and sys.stdin.isatty() and sys.stdout.isatty()
    if not PulumiCli.path_here() and (install_pulumi or (may_ask and typer.confirm(_INSTALL, True))):
        print("Installing the Pulumi CLI.", flush=True)
        PulumiCli.install()
    pulumi = PulumiCli.find()
    answers, first = Answers(site, kind and kind.value, ssh, account, cluster_dir, namespace, image, module), None
    if not is_taken(target.stack.path):
        if may_ask:
            answers = _ask(answers)
            is_unknown = answers.ssh not in (None, "local") and not answers.site
            discover = discover or (
                is_unknown and typer.confirm(f"Log in to {answers.ssh} to learn what it has?", True)
            )
        if discover:
            answers = _discovered(answers, target.stack.root)
        if not answers.site and not answers.kind:
            answers = replace(answers, kind=_likely_kind(answers))
        first = first_stack(answers, target.stack)
    elif answers != Answers():
        cause = f"{shown(target.stack.path)} is there already, and no file is ever replaced."
        raise GpuyardError(cause, "Edit it, or add another stack with `--stack NAME`.")
    outcome = project.make(target, first, pulumi)
    if ci:
        from gpuyard.start.ci import write

        print(
            textwrap.fill(write(ci.value, target.stack.root), 80, break_long_words=False, break_on_hyphens=False),
            end="\n\n",
        )
    print(next_steps.report(target, first, outcome, pulumi))


def _discovered(answers: "Answers", root: Path) -> "Answers":
    from gpuyard.discovery import survey

    if not answers.ssh or answers.site:
        raise typer.BadParameter("--discover goes with --ssh, and without --site.")
    draft = survey.of_addresses([answers.ssh], None, answers.kind)
    profile = root / "sites" / f"{slug(answers.ssh.rpartition('@')[2])}.yaml"
    write_file(profile, draft.text(), mode="x", fix=f"Use the one that is there, with `--site {profile}`.")
    print(f"Wrote {shown(profile)}. Its end lists what was guessed or not learnt.")
    return replace(answers, site=str(profile), kind=None)


def _likely_kind(answers: "Answers") -> str:
    if answers.namespace:
        return kinds_with("namespace")[0]
    here = [kind for kind, scheduler in schedulers().items() if shutil.which(scheduler.submit_program)]
    if here and answers.ssh in (None, "local"):
        return here[0]
    # These options are for a scheduler or a container, which this machine then is not meant to stand in for.
    is_for_a_cluster = answers.ssh or answers.account or answers.module or answers.image
    return next(iter(kinds.KINDS)) if is_for_a_cluster else kinds.THIS_MACHINE


def _ask(answers: "Answers") -> "Answers":
    from gpuyard.start.first_stack import profile_of

    if not answers.site and not answers.kind:
        answers = _ask_where(answers)
    profile = profile_of(answers)
    keys = dict(profile)
    if "namespace" in keys:
        default = keys["namespace"] or ("later" if answers.site else "kubectl's")
        answers = _ask_if_unset(answers, "namespace", "Namespace", default)
    if profile.capabilities.login_key and not keys.get("hosts"):
        answers = _ask_if_unset(answers, "ssh", "Login, as USER@HOST", keys.get("ssh") or "local")
    if isinstance(profile, BatchCluster):
        answers = _ask_if_unset(answers, "account", "Account that pays", "later" if profile.needs_account else "none")
        if not profile.images:
            answers = _ask_if_unset(answers, "image", "Image, as a SIF's path or a reference", "none")
        if answers.image and not profile.modules and not profile.runtime:
            answers = _ask_if_unset(answers, "module", "Module that has Apptainer or Singularity", "none")
    return answers


def _ask_where(answers: "Answers") -> "Answers":
    from gpuyard.start.first_stack import profile_of

    print(textwrap.fill(f"Sites: {', '.join(completion.site_names())}.", 80, break_on_hyphens=False))
    print(f"For any other cluster: {', '.join(kinds.KINDS)}, or a profile's path.")
    while True:
        typed = typer.prompt("Site or kind", _likely_kind(answers)).strip()
        chosen = replace(answers, kind=typed.lower()) if typed.lower() in kinds.KINDS else replace(answers, site=typed)
        try:
            profile_of(chosen)
        except GpuyardError as error:
            print(error)
        else:
            return chosen


def _ask_if_unset(answers: "Answers", key: str, question: str, default: str) -> "Answers":
    if getattr(answers, key):
        return answers
    typed = typer.prompt(question, default).strip()
    return answers if typed in ("", default) else replace(answers, **{key: typed})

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
from gpuyard.findings import GpuyardError
from gpuyard.interfaces.scheduler import schedulers
from gpuyard.spec.cluster import kinds_with
from gpuyard.spec.text_file import shown
from gpuyard.start.pulumi_cli import PulumiCli

if TYPE_CHECKING:
    from gpuyard.start.first_stack import Answers

    KindChoice = StrEnum
else:
    KindChoice = StrEnum("KindChoice", {kind: kind for kind in kinds.KINDS})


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
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Ask nothing, as without a terminal.")] = False,
) -> None:
    """Make a project with a first stack. In a project, add or select a stack."""
    from gpuyard.start import next_steps, project
    from gpuyard.start.first_stack import Answers, first_stack
    from gpuyard.start.new_files import is_taken

    target = project.find_target(folder, name, stack)
    project.refuse_clashes(target)
    pulumi = PulumiCli.find()
    answers, first = Answers(site, kind and kind.value, ssh, account, cluster_dir, namespace, image, module), None
    if not is_taken(target.stack.path):
        if not yes and sys.stdin and sys.stdin.isatty() and sys.stdout.isatty():
            answers = _ask(answers)
        if not answers.site and not answers.kind:
            answers = replace(answers, kind=_likely_kind(answers))
        first = first_stack(answers, target.stack)
    elif answers != Answers():
        cause = f"{shown(target.stack.path)} is there already, and no file is ever replaced."
        raise GpuyardError(cause, "Edit it, or add another stack with `--stack NAME`.")
    print(next_steps.report(target, first, project.make(target, first, pulumi), pulumi))


def _likely_kind(answers: "Answers") -> str:
    if answers.namespace:
        return kinds_with("namespace")[0]
    here = [kind for kind, scheduler in schedulers().items() if shutil.which(scheduler.submit_program)]
    return here[0] if here and answers.ssh in (None, "local") else next(iter(kinds.KINDS))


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
        if not profile.modules and not profile.runtime:
            answers = _ask_if_unset(answers, "module", "Module that has Apptainer or Singularity", "none")
        if not profile.images:
            answers = _ask_if_unset(answers, "image", "Image, as a SIF's path or a reference", "later")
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

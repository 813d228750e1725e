"""What `init` tells the user to do next."""

import os
import shlex
import shutil
import sysconfig
import textwrap
from pathlib import Path

from gpuyard.backends.batch.cluster import BatchCluster
from gpuyard.interfaces.backend import backend_of
from gpuyard.interfaces.scheduler import scheduler_of
from gpuyard.spec.text_file import shown
from gpuyard.start import passphrase
from gpuyard.start.first_stack import YOURS, FirstStack
from gpuyard.start.project import Outcome, Target
from gpuyard.start.pulumi_cli import PulumiCli


def report(target: Target, first: FirstStack | None, outcome: Outcome, pulumi: PulumiCli) -> str:
    """Commands are indented, and can be pasted as they are."""
    stack = target.stack
    file = stack.path.relative_to(stack.root) if stack.path.is_relative_to(stack.root) else shown(stack.path)
    made = f"Made the project `{stack.project}`. " if target.is_new_project else ""
    parts = [_wrapped(f"{made}The stack `{stack.name}` is selected, and its file is {file}.")]
    if outcome.kept:
        parts.append(_wrapped(f"Left as they were: {', '.join(outcome.kept)}."))
    if backend := os.environ.get("PULUMI_BACKEND_URL"):
        parts.append(_wrapped(f"Its state is where PULUMI_BACKEND_URL says: {backend}"))
    if exports := _exports(outcome, pulumi):
        parts.append(_commands("Run this now, and add it to your shell's profile:", exports))
    if outcome.passphrase_file:
        parts.append("Keep a copy of that passphrase file: it unlocks your stacks' secrets.")
    if first and (keys := [f"`{setting.key}`" for setting in first.placeholders]):
        parts.append(_wrapped(f"Set {' and '.join(keys)} in the stack's file, marked `{YOURS}`."))
    if first:
        parts += [_wrapped(f"To mend in that file: {error.message} {error.fix}") for error in first.errors]
    programs = backend_of(first.cluster.kind).local_programs(first.cluster) if first else []
    missing = (name for name in programs if not shutil.which(name))
    parts += [f"Install `{name}`: this cluster needs it, and it is not on PATH." for name in missing]
    if first and not first.cluster.site and (host := next(iter(set(first.cluster.addresses) - {"local"}), None)):
        lead = "To have jobs checked against its queues and nodes, write a profile, and name it under `site`:"
        parts.append(_wrapped(f"{lead} `gpuyard discover {host} --out sites/cluster.yaml`."))
    steps = [] if stack.root == Path.cwd() else [f"cd {_word(Path(shown(stack.root)))}"]
    steps.append("gpuyard check")
    if first and isinstance(first.cluster, BatchCluster) and first.cluster.ssh != "local":
        steps.append("gpuyard login")
    parts.append(_commands("Next:", [*steps, "pulumi up"]))
    if first:
        if needs := _needs(first):
            items = (textwrap.fill(need, 80, initial_indent="- ", subsequent_indent="  ") for need in needs)
            parts.append("\n".join(["Before the job can run (after a change, run `pulumi up` again):", *items]))
        parts.append(_commands("To run the job:", ["gpuyard run hello"]))
    return "\n\n".join(parts)


def _wrapped(text: str) -> str:
    return textwrap.fill(text, 80, break_long_words=False, break_on_hyphens=False)


def _commands(lead: str, lines: list[str]) -> str:
    return "\n    ".join([_wrapped(lead), *lines])


def _word(path: Path) -> str:
    if path.is_relative_to(Path.home()):
        return f"~/{shlex.quote(str(path.relative_to(Path.home())))}"
    return shlex.quote(f"./{path}" if str(path).startswith("-") else str(path))


def _exports(outcome: Outcome, pulumi: PulumiCli) -> list[str]:
    folders = [] if pulumi.is_on_path else [pulumi.path.parent]
    if not shutil.which("gpuyard"):
        schemes = (sysconfig.get_default_scheme(), sysconfig.get_preferred_scheme("user"))
        scripts = (Path(sysconfig.get_path("scripts", scheme)) for scheme in schemes)
        folders += [folder for folder in scripts if (folder / "gpuyard").exists()][:1]
    lines = [f'export PATH="$PATH":{_word(folder)}' for folder in folders]
    if outcome.passphrase_file:
        lines.append(f"export {passphrase.FILE_VARIABLE}={_word(outcome.passphrase_file)}")
    return lines


def _needs(first: FirstStack) -> list[str]:
    """Returns what the user must do, besides `up`, before the job can run."""
    cluster, needs = first.cluster, []
    if isinstance(cluster, BatchCluster) and cluster.ssh == "local":
        name, command = cluster.capabilities.title, scheduler_of(cluster.kind).submit_program
        lacking = "" if shutil.which(command) else f", which has no `{command}`"
        needs.append(f"Set `ssh` to a login node, or have {name} on this machine{lacking}.")
    if first.has_image and isinstance(cluster, BatchCluster) and not cluster.modules and not cluster.runtime:
        needs.append("If Apptainer comes as a module, name it in the cluster's `modules`.")
    return needs

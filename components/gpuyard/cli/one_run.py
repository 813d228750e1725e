"""A job as a single run has it: with other keys, or on a cluster that the stack file doesn't put it on."""

import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from gpuyard import kinds, sites
from gpuyard.findings import Origin
from gpuyard.offline import checked_plan
from gpuyard.plan.model import Job, Plan
from gpuyard.plan.short_hash import short_hash
from gpuyard.spec.cluster import Cluster
from gpuyard.spec.overrides import Overrides
from gpuyard.spec.project import RECORDS, StackFile
from gpuyard.spec.stack import Entry

HERE = "here"


def _keys_of_here(file: StackFile) -> dict[str, str]:
    return {"kind": kinds.THIS_MACHINE, "dir": f"~/gpuyard/{file.project}-{file.name}"}


def this_machine(plan: Plan) -> Entry[Cluster]:
    """`--cluster here` works in any stack. It is the stack's own local cluster, if that has one."""
    file, declared = plan.stack.file, plan.stack.clusters.values()
    own = next((entry for entry in declared if entry.spec.kind == kinds.THIS_MACHINE), None)
    return own or sites.read_cluster(HERE, _keys_of_here(file), Origin(), file.root)


def adapted(job: Job, cluster: Entry[Cluster]) -> dict[str, str]:
    """Returns the overrides without which the job could not move to that cluster."""
    written, honours = job.spec.model_fields_set, cluster.spec.capabilities.honours
    # These name things of the cluster that it comes from.
    dropped = {"hosts", "after", "even_if_failed", "queue", "account"}
    dropped |= {
        key
        for key in ("image", "requeue", "modules", "directives", "mail", "mpi", "shm_size")
        if not honours("job", key)
    }
    dropped |= {"mounts"} if "image" in dropped else set()
    dropped |= {"nodes", "output", "workdir"} if cluster.spec.kind == kinds.THIS_MACHINE else set()
    return dict.fromkeys(sorted(dropped & written), "")


def planned(plan: Plan, declared: Job, cluster: Entry[Cluster], values: Mapping[str, str]) -> tuple[Plan, Job | None]:
    """Returns a plan that has only the findings which concern this job. It has no job if they are too grave."""
    file, name = plan.stack.file, declared.name
    extra = {} if cluster.name in plan.stack.clusters else {HERE: _keys_of_here(file)}
    anew = checked_plan(replace(file, overrides=Overrides(name, {**values, "cluster": cluster.name}, extra)))
    others = tuple(f"{each.request.kind} `{each.name}`" for each in plan.workloads if each.name != name)
    anew.findings = [finding for finding in anew.findings if not finding.message.startswith(others)]
    if (job := next((each for each in anew.jobs if each.name == name), None)) is None:
        return anew, None
    is_moved = cluster.name != declared.cluster.name
    secrets = (sorted(job.spec.secrets), job.spec.env_file)
    has_its_own = is_moved or secrets != (sorted(declared.spec.secrets), declared.spec.env_file)
    shown = {**values, **({"cluster": cluster.name} if is_moved else {})}
    own = replace(job.one_run, overrides=shown, secrets_suffix=f".{short_hash(secrets)}" * has_its_own)
    return anew, replace(job, one_run=own)


def _moves_file(file: StackFile) -> Path:
    return file.root / RECORDS / f"{file.name}.moves"


def moves(file: StackFile) -> list[tuple[str, str]]:
    """Lists each job with the other clusters that it has run on, so that the commands look there too."""
    with suppress(OSError, ValueError, TypeError):
        return [(name, cluster) for name, cluster in json.loads(_moves_file(file).read_text())]
    return []


def remember_move(file: StackFile, name: str, cluster: str) -> None:
    """Without this, `--cluster` still finds the run."""
    if (name, cluster) not in (known := moves(file)):
        with suppress(OSError):
            (path := _moves_file(file)).parent.mkdir(exist_ok=True)
            (path.parent / ".gitignore").write_text("*\n")
            path.write_text(json.dumps([*known, (name, cluster)]))

"""The settings that a script in the stack's folder has, on whichever kind of cluster."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain

from gpuyard import shell
from gpuyard.execution import layout
from gpuyard.execution.needs import Needs
from gpuyard.execution.script import assignments, function
from gpuyard.execution.tags import owner_mark
from gpuyard.interfaces.artifact import Artifact
from gpuyard.plan.model import AnyWorkload
from gpuyard.plan.sweeps import axes
from gpuyard.spec.workloads import JobSpec


def title(workload: AnyWorkload, where: str = "") -> str:
    return (
        f"# {workload.name}{where}, from the gpuyard stack {workload.identity}. `pulumi up` replaces edits made here."
    )


def folders(folder: str, needs: Needs) -> Iterator[str]:
    yield f"export GPUYARD_DIR={shell.quote(folder)}"
    if needs.code:
        yield f'export CODE_DIR="{needs.code.location}"'
        yield "gpuyard_code=$CODE_DIR"
    if needs.venv:
        yield f'gpuyard_venv="{needs.venv.location}"'
    if needs.environment:
        yield f'gpuyard_env="{needs.environment.location}"'


def with_code(script: str, code: Artifact) -> str:
    """Returns the script as it would be with another snapshot of the same folder."""
    former = re.search(r'(?m)^export CODE_DIR=.*-([0-9a-f]{12})"$', script)
    return script.replace(former[1], code.id) if former else script


def signature(workload: AnyWorkload, tag: str) -> str:
    """The run's notes say by these whose they are."""
    return assignments({"owner": owner_mark(workload.identity), "tag": tag})


def output_folder(workload: AnyWorkload) -> str:
    """A quoted word for OUTPUT_DIR, before a point adds its own folder."""
    output = getattr(workload.spec, "output", None)
    return shell.path(output) if output else f'"$GPUYARD_DIR/{layout.results(workload.name)}"'


def mounts(workload: AnyWorkload, own_variables: Iterable[str] = ()) -> str:
    """A function that calls its argument for each mount. The folders in `own_variables` keep their paths."""
    own = (f'"$1" "${name}" "${name}"' for name in own_variables)
    listed = (f'"$1" {shell.path(m.path)} {shell.path(m.target)}{" ro" * m.read_only}' for m in workload.mounts)
    return function("each_mount", [*own, *listed])


def data(workload: AnyWorkload, needs: Needs) -> Iterator[str]:
    """A function that calls its argument with each data set's link, its place, and the way that it is staged."""
    if needs.data:
        ways = ("" if not each.spec.stage else " unpack" if each.spec.unpack else " copy" for each in workload.data)
        rows = zip(needs.data, workload.data, ways, strict=True)
        stages = workload.cluster.spec.stages_archives
        yield "gpuyard_has_data=yes"
        yield function("list_data", (f'"$1" {link.path} {each.place}{way * stages}' for link, each, way in rows))


def named_variables(workload: AnyWorkload, *more: str) -> str | None:
    """What the workload's own keys refer to reaches it, wherever that was set."""
    spec = workload.spec
    texts = [spec.run or "", spec.workdir or "", *getattr(spec, "pythonpath", ()), *workload.env.values(), *more]
    texts += [f"{mount.path} {mount.target}" for mount in workload.mounts]
    names = sorted(set(re.findall(rf"\$\{{?({shell.NAME})", " ".join(texts))))
    return " ".join(names) if spec.image or getattr(spec, "clean_env", False) else None


def has_points(workload: AnyWorkload) -> bool:
    return isinstance(workload.spec, JobSpec) and bool(workload.spec.array or workload.spec.sweep)


def points(workload: AnyWorkload) -> Iterator[str]:
    job, only = workload.spec, list(map(str, workload.one_run.points)) or None
    assert isinstance(job, JobSpec)
    yield assignments(
        {"points": workload.request.points, "has_points": has_points(workload), "array": job.array, "only_points": only}
    )
    if job.array or job.sweep:
        lines = (
            f'"$1" {axis.name} {axis.stride} {shell.join(chain(*zip(axis.values, axis.labels, strict=True)))}'
            for axis in axes(job)
        )
        yield function("each_swept_variable", lines)

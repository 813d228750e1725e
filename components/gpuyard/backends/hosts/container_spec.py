"""What a workload's container on one host is made with: its command, its variables and Podman's options."""

from collections.abc import Callable, Iterator
from pathlib import Path

from gpuyard import shell
from gpuyard.backends.hosts import placement
from gpuyard.backends.hosts.placement import Facts
from gpuyard.execution import in_container
from gpuyard.execution.servers import secret_names
from gpuyard.plan.model import AnyWorkload
from gpuyard.spec import workloads

WORKSPACE = "/workspace"
_DEFAULT_SHM_MIB = 16384


def variables(workload: AnyWorkload, rank: int) -> dict[str, str]:
    return workload.env | placement.hosts_of(workload)[rank].env | workload.spec.env


def late_variables(workload: AnyWorkload, env: dict[str, str]) -> list[str]:
    """Exports the variables that may refer to the image's own, which only a shell in the container can see."""
    late = {name: value for name, value in env.items() if shell.references(value)}
    return [*shell.exports(late), *in_container.python_path(getattr(workload.spec, "pythonpath", ()))]


def start(workload: AnyWorkload, rank: int, guarded: Callable[[str], str] = str) -> str | None:
    """The shell that it runs, or None where the image's own entry point is started."""
    spec = workload.spec
    if workload.notebook:
        return f"exec {in_container.jupyter(workload.notebook.idle_timeout, '127.0.0.1')}"
    if isinstance(spec, workloads.Notebook) and rank:
        return "while :; do sleep 3600; done"
    if spec.run or spec.args is not None or not isinstance(spec, workloads.Notebook):
        return spec.run and in_container.runnable(spec.run, guarded)
    address = "0.0.0.0" if placement.is_public(spec) else "127.0.0.1"
    return f"exec {in_container.jupyter(spec.idle_timeout, address, spec.port)}"


def container_options(workload: AnyWorkload, facts: Facts, rank: int, env: dict[str, str]) -> Iterator[str]:
    """Yields quoted words for `podman create`."""
    spec, request = workload.spec, workload.request
    yield f"--shm-size {spec.shm_size or request.memory_mib or _DEFAULT_SHM_MIB}m"
    limits = {
        "cpu": request.cpus and f"--cpus {request.cpus}",
        "memory": request.memory_mib and f"--memory {request.memory_mib}m",
        # The default of 2048 counts threads, and a few data loaders reach it.
        "pids": "--pids-limit -1",
    }
    yield from (str(option) for name, option in limits.items() if option and name in facts.limits)
    yield from (f"--device {shell.path(path)}" for path in placement.hosts_of(workload)[rank].devices)
    yield from _network(workload, rank)
    yield from _folders(workload)
    for mount in workload.mounts:
        yield f"--volume {shell.path(f'{mount.path}:{mount.target}' + ':ro' * mount.read_only)}"
    for name, value in plain_variables(env).items():
        yield f"--env {name}" if "\r" in value else f"--env {shell.quote(f'{name}={value}')}"
    # Podman takes these from its own environment, so they are in no argument list.
    yield from (f"--env {name}" for name in secret_names(workload))


def plain_variables(env: dict[str, str]) -> dict[str, str]:
    return {name: "".join(map(str, shell.value_parts(v))) for name, v in sorted(env.items()) if not shell.references(v)}


def _network(workload: AnyWorkload, rank: int) -> Iterator[str]:
    """Nodes must reach each other, and our Jupyter binds loopback. Any other server is kept in by Podman."""
    spec = workload.spec
    is_ours = isinstance(spec, workloads.Notebook) and spec.run is None and spec.args is None
    if not isinstance(spec, workloads.Server) or spec.nodes > 1 or is_ours:
        yield "--network host"
    elif port := placement.port_of(workload, rank):
        yield f"--publish {'' if placement.is_public(spec) else '127.0.0.1:'}{port}:{port}"


def _code_folder(workload: AnyWorkload) -> str:
    return f"{WORKSPACE}/{Path(str(workload.spec.code)).name.strip('.') or 'project'}"


def _folders(workload: AnyWorkload) -> Iterator[str]:
    spec = workload.spec
    own = isinstance(spec, workloads.Server) and spec.storage
    yield '--volume "$OUTPUT_DIR:$OUTPUT_DIR" --env OUTPUT_DIR'
    if isinstance(spec, workloads.Server):
        yield '--volume "$live:/run/gpuyard" --env GPUYARD_LIVE=/run/gpuyard'
    if own:
        yield f'--volume "$storage":{shell.path(WORKSPACE if spec.code else spec.workdir or WORKSPACE)}'
    if spec.code:
        inside = shell.quote(_code_folder(workload))
        yield f'--volume "$CODE_DIR":{inside} --env CODE_DIR={inside}'
    default = _code_folder(workload) if spec.code else WORKSPACE if own else None
    if starts_in := spec.workdir or default or ("$OUTPUT_DIR" if isinstance(spec, workloads.JobSpec) else None):
        yield f"--workdir {shell.path(starts_in)}"

"""A Podman host's script as the first release rendered it."""

from collections.abc import Sequence

from gpuyard.backends.hosts import container_spec, placement
from gpuyard.backends.hosts.placement import Facts
from gpuyard.execution.in_container import JUPYTER_LAUNCHER
from gpuyard.execution.needs import Needs
from gpuyard.execution.run import WAITS_FOR_PARENT
from gpuyard.execution.tags import run_key
from gpuyard.format_1 import as_first_planned, could_declare, filled, supervisor, with_first_programs
from gpuyard.plan.model import AnyWorkload
from gpuyard.plan.sweeps import axes
from gpuyard.spec import workloads


def render(workload: AnyWorkload, needs: Needs, facts: Sequence[Facts], rank: int) -> str:
    if not could_declare(workload):
        return ""
    workload = as_first_planned(workload)
    spec, host = workload.spec, placement.hosts_of(workload)[rank]
    is_job = isinstance(spec, workloads.JobSpec)
    peers = facts if getattr(spec, "nodes", 1) > 1 else [facts[rank]]
    env = container_spec.variables(workload, rank)
    run = container_spec.start(workload, rank)
    return filled(
        "podman_job.sh.j2" if is_job else "podman_server.sh.j2",
        workload=workload,
        spec=spec,
        waits_for_parent=WAITS_FOR_PARENT,
        needs=needs,
        host=host,
        facts=facts[rank],
        rank=rank if len(peers) > 1 else 0,
        addresses=[peer.address for peer in peers] if len(peers) > 1 else ["127.0.0.1"],
        container=placement.container_name(workload, rank),
        key=run_key(workload.identity, workload.name),
        tag=needs.tag(run_key(workload.identity, workload.name)),
        image=needs.image_location(workload),
        options=list(container_spec.container_options(workload, facts[rank], rank, env)),
        # Podman would turn a CRLF in an argument into a newline.
        exported={name: value for name, value in container_spec.plain_variables(env).items() if "\r" in value},
        command=None
        if run is None
        else "\n".join([*container_spec.late_variables(workload, env), with_first_programs(run, JUPYTER_LAUNCHER)]),
        supervisor=supervisor(),
        tasks=workload.request.gpus if getattr(spec, "launch", "") == "per-gpu" else 0,
        axes=axes(spec) if isinstance(spec, workloads.JobSpec) else [],
        is_array=isinstance(spec, workloads.JobSpec) and bool(spec.array or spec.sweep),
        port=placement.port_of(workload, rank),
    )

"""A workload as the script that starts its container on one host."""

from collections.abc import Iterator, Sequence

from gpuyard.backends.hosts import placement
from gpuyard.backends.hosts.cluster import HostsCluster
from gpuyard.backends.hosts.container_spec import start, variables
from gpuyard.backends.hosts.placement import Facts
from gpuyard.backends.hosts.runtime import host_runtime
from gpuyard.execution import guard, layout, settings
from gpuyard.execution.needs import Needs
from gpuyard.execution.run import WAITS_FOR_PARENT
from gpuyard.execution.script import Script, assignments, function, pieces_of, request_values, script
from gpuyard.execution.tags import run_key
from gpuyard.plan.model import AnyWorkload
from gpuyard.spec import workloads


def stand_ins(workload: AnyWorkload) -> list[Facts]:
    """Offline rendering has these in the place of what only the hosts know."""
    return [
        Facts(
            layout.stand_in(host.dir or workload.on(HostsCluster).dir),
            host.address or host.login.rpartition("@")[2].partition(":")[0],
            host.gpus if host.gpus is not None else tuple(range(workload.request.gpus)),
        )
        for host in placement.hosts_of(workload)
    ]


def render(workload: AnyWorkload, needs: Needs, facts: Sequence[Facts], rank: int, visit: str | None = None) -> Script:
    """`facts` are those of its hosts. With `visit`, the script runs that shell in a container of its own."""
    spec, hosts, runtime = workload.spec, placement.hosts_of(workload), host_runtime(workload.cluster.spec.kind)
    job = spec if isinstance(spec, workloads.JobSpec) and visit is None else None
    peers = facts if visit is None and getattr(spec, "nodes", 1) > 1 else []
    header = [
        "#!/bin/bash -l",
        settings.title(workload, f" on {hosts[rank].name}"),
        f"# Uses {needs.tag(_key(workload))}",
    ]
    if visit is None:
        usage = "[RUN_ID [PORT [PARENT@ID...]]]" if job else "start | stop | boot"
        header.append(f"# Usage{', on each node' * bool(peers)}: bash {workload.name}.sh {usage}")
    run = visit or start(workload, rank, guard.guarded if job else str)
    # Without an image it is `setup` that makes the job's surroundings, so every host and every visit needs it.
    setup = [getattr(spec, "setup", None) or ":"] if visit and not workload.image else []
    guards = guard.preparation(workload, variables(workload, rank)) if job else []
    before = [*setup, *runtime.environment(workload, needs, rank), *guards]
    texts = {"run": run, "environment": run and "\n".join(before)}
    if job and (rank == 0 or not workload.image):
        texts |= {"setup": guard.with_functions(job.setup), "teardown": job.teardown}
    lines = [
        *settings.folders(facts[rank].folder, needs),
        function("set_paths", [f"export OUTPUT_DIR={settings.output_folder(workload)}"]),
        assignments(request_values(workload, len(peers) or 1)),
        assignments({"rank": rank if peers else 0, "addresses": [peer.address for peer in peers] or ["127.0.0.1"]}),
        *_container_values(workload, needs, facts[rank], rank),
        *(_job_values(workload, job) if job else ()),
        *settings.data(workload, needs),
        *runtime.settings(workload, needs, facts[rank], rank),
    ]
    names = ["variables", "ranks", "supervise", "host", *["activate"] * bool(needs.environment), "holders", "labels"]
    names += ["data"] * bool(needs.data)
    names += [*["inherit"] * bool(getattr(spec, "clean_env", False) and not workload.image), "container"]
    if job:
        names += [
            "notes",
            "announce",
            "own_run",
            "usage",
            "software",
            *["parents"] * bool(job.after),
            "job",
            *["point"] * settings.has_points(workload),
            *["peers"] * bool(peers),
        ]
    names.append("job_main" if job else "interactive_main" if visit else "server_main")
    return script(header, texts, lines, pieces_of(names, HostsCluster, type(runtime)))


def _key(workload: AnyWorkload) -> str:
    return run_key(workload.identity, workload.name)


def _container_values(workload: AnyWorkload, needs: Needs, facts: Facts, rank: int) -> Iterator[str]:
    spec, key = workload.spec, _key(workload)
    storage = spec.storage if isinstance(spec, workloads.Server) else None
    yield assignments({"stack": str(workload.identity), "key": key})
    yield settings.signature(workload, needs.tag(key))
    yield assignments(
        {
            "container": placement.container_name(workload, rank),
            "gpu_kind": workload.on(HostsCluster).gpu_resource,
            "gpus_of_host": list(map(str, facts.gpus)),
            "args": spec.args or (),
            "port": placement.port_of(workload, rank),
            "volume": (storage.of or workload.name) if storage else None,
            "scratch": bool(getattr(spec, "scratch", None)),
        }
    )


def _job_values(workload: AnyWorkload, job: workloads.JobSpec) -> Iterator[str]:
    yield assignments(
        {
            "hosts": " ".join(host.name for host in placement.hosts_of(workload)),
            "time": workload.request.time_s,
            "tasks_with_ranks": workload.request.gpus if job.launch == "per-gpu" else None,
            "waiting_for_parent": WAITS_FOR_PARENT,
            "even_if_failed": job.even_if_failed,
            "max_parallel": job.max_parallel,
        }
    )
    yield from settings.points(workload)

"""The commands that need no cluster: `check` and `render`."""

import json
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from gpuyard import mistakes
from gpuyard.cli import options
from gpuyard.cli.output import write_file
from gpuyard.cli.table import table
from gpuyard.findings import counted, errors_in, in_file_order
from gpuyard.offline import checked_plan, render_offline, valid_plan
from gpuyard.plan.model import AnyWorkload
from gpuyard.rules.cost import cost_of
from gpuyard.rules.waivers import waivers_of
from gpuyard.spec.project import find_stack
from gpuyard.spec.text_file import shown
from gpuyard.spec.units import format_duration, format_memory


def check(file: options.File = None, stack: options.Stack = None, as_json: options.Json = False) -> None:
    """Validate a stack, apply its sites' rules and estimate its cost, offline."""
    plan = checked_plan(find_stack(stack, file))
    plan.findings = in_file_order([*plan.findings, *mistakes.as_warnings(plan)])
    errors = len(errors_in(plan.findings))
    if as_json:
        report = {"findings": list(map(asdict, plan.findings)), "workloads": list(map(_fields, plan.workloads))}
        report["waivers"] = list(map(asdict, waivers_of(plan)))
        print(json.dumps(report, indent=2))
    else:
        header = ("NAME", "CLUSTER", "QUEUE", "NODES", "GPUS", "CPUS", "MEMORY", "TIME", "COST")
        counts = f"{counted(errors, 'error', 'no')}, {counted(len(plan.findings) - errors, 'warning', 'no')}"
        parts = [
            table(header, list(map(_row, plan.workloads))),
            *plan.findings,
            f"{shown(plan.stack.file.path)}: {counts}",
        ]
        print(*filter(None, parts), sep="\n\n")
    raise typer.Exit(1 if errors else 0)


def render(
    out: Annotated[Path, typer.Option("--out", "-o", help="The folder to write to.")],
    file: options.File = None,
    stack: options.Stack = None,
) -> None:
    """Write the scripts and manifests to OUT/<cluster>/, offline and with no secret values."""
    plan = valid_plan(find_stack(stack, file))
    for warning in plan.findings:
        print(warning, file=sys.stderr)
    for name, text in render_offline(plan).items():
        write_file(out / name, text)
        print(out / name)


def _fields(workload: AnyWorkload) -> dict[str, object]:
    cost = cost_of(workload)
    amounts = {
        key: getattr(workload.request, key) for key in ("queue", "nodes", "gpus", "cpus", "memory_mib", "time_s")
    }
    return {"name": workload.name, "cluster": workload.cluster.name, **amounts, "cost": asdict(cost) if cost else None}


def _row(workload: AnyWorkload) -> list[object]:
    request = workload.request
    memory = format_memory(request.memory_mib) if request.memory_mib else None
    time = format_duration(request.time_s) if request.time_s else None
    amounts = [request.queue, request.nodes, request.gpus, request.cpus, memory, time]
    return [workload.name, workload.cluster.name, *amounts, cost_of(workload)]

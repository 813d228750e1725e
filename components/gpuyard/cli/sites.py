"""The `sites` command."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from gpuyard import sites as profiles
from gpuyard.cli import options
from gpuyard.cli.table import table
from gpuyard.findings import Origin
from gpuyard.spec.cluster import Cluster
from gpuyard.spec.limits import Queue
from gpuyard.spec.text_file import read_text
from gpuyard.spec.units import format_duration, format_memory


def sites(
    name: options.SiteArgument = None,
    profile: Annotated[bool, typer.Option("--profile", help="Print the file itself, to start your own from.")] = False,
    as_json: options.Json = False,
) -> None:
    """List the built-in site profiles, or show one with its queues and its sources."""
    if name is None:
        rows = [(key, (site := _read(key)).kind, site.description) for key in profiles.built_in()]
        listing = {"sites": [dict(zip(("name", "kind", "description"), row, strict=True)) for row in rows]}
        print(json.dumps(listing, indent=2) if as_json else table(("NAME", "KIND", "SITE"), rows))
    elif as_json:
        keys = _read(name).model_dump(mode="json", by_alias=True, exclude_unset=True)
        print(json.dumps({"name": name, **keys}, indent=2))
    elif (site := _read(name)) and profile:
        print(read_text(profiles.built_in().get(name.lower()) or Path(name).expanduser()), end="")
    else:
        print(*filter(None, _sections(site)), sep="\n\n")


def _read(name: str) -> Cluster:
    return profiles.read_cluster(name, {"site": name}, Origin(), Path.cwd()).spec


def _sections(site: Cluster) -> list[str]:
    def listed(title: str, items: Sequence[str]) -> str:
        return "\n  ".join([f"{title}:", *items]) if items else ""

    header = ("QUEUE", "TIME", "NODES", "GPUS", "CPUS", "MEMORY", "PER GPU", "A GPU-HOUR")
    return [
        f"{site.description or 'A site'}\n{site.kind}" + (f", at {ssh}" if (ssh := dict(site).get("ssh")) else ""),
        table(header, [_row(site, name, queue) for name, queue in site.queues.items()]),
        listed("Can't have", [f"{feature}: {lack.reason}" for feature, lack in site.lacks.items()]),
        listed("Images", [", ".join(site.images)] if site.images else []),
        listed("Second-hand, so these only warn (! takes one back)", site.unconfirmed),
        listed("Sources", site.sources),
    ]


def _row(site: Cluster, name: str, queue: Queue) -> list[object]:
    node, charging = queue.node, queue.charging or site.charging
    ratio = site.ratio_in(name) if node.gpus != 0 else None
    longest = max((step.max_time for step in queue.by_size), default=queue.max_time)
    each = ratio and f"{ratio.cpus or '-'}, {format_memory(ratio.memory) if ratio.memory else '-'} ({ratio.rule})"
    return [
        name,
        longest and format_duration(longest),
        queue.most_nodes,
        f"{node.gpus} {node.gpu_model or ''}".strip() if node.gpus else node.gpus,
        node.cpus,
        node.memory and format_memory(node.memory),
        "whole nodes" if queue.whole_nodes_from == 1 else each,
        f"{charging.per_gpu_hour:g} {charging.unit}" if charging and charging.per_gpu_hour is not None else None,
    ]

"""Drafts a profile from PBS's queues and nodes."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from gpuyard.discovery.answers import Answer, Answers
from gpuyard.discovery.draft import ProfileDraft, Survey, non_empty
from gpuyard.discovery.nodes import Shape, duration, largest, least, mixed_note, number, several_models
from gpuyard.findings import GpuyardError
from gpuyard.schedulers.pbs.cluster import ON_PATH

QUESTIONS = {
    "queues": f"{ON_PATH}\nqstat -Qf -F json",
    "server": f"{ON_PATH}\nqstat -Bf -F json",
    "nodes": f"{ON_PATH}\npbsnodes -a -F json",
}
# Sites define these resources themselves, so they are known only by their usual names.
_USUAL_NAMES = {
    "gpu_memory": ("gpu_mem", "gpumem", "gpu_memory"),
    "gpu_model": ("gpu_model", "gpu_type", "gputype"),
    "gpu_capability": ("gpu_cap",),
}
_SCRATCH = ("scratch_local", "jobfs")
_QUEUE_LISTS = ("Qlist", "qlist", "queue_list")
Attributes = Mapping[str, Any]


def read(answers: Answers, draft: ProfileDraft) -> None:
    queues, nodes = section(answers["queues"], "Queue"), list(section(answers["nodes"], "nodes").values())
    if not queues:
        said = answers["queues"].complaint if answers["queues"].status else "its answer holds none, or is not JSON"
        raise GpuyardError(f"PBS lists no queues: {said}.", "Try again once `qstat -Qf -F json` works there.")
    server: Attributes = next(iter(section(answers["server"], "Server").values()), {})
    resources = _read_resources(nodes, draft)
    default = str(server.get("default_queue", ""))
    reachable = {name: list(_route_order(name, queues)) for name in (default, *queues)}
    entries = {}
    for name in dict.fromkeys([*reachable[default], *queues]):
        queue = queues[name]
        shapes = [] if _routes(queue) else _shapes([node for node in nodes if serves(node, name, queue)], resources)
        entries[name] = _limits(queue, server, shapes)
        route = next((other for other, reached in reachable.items() if name in reached[1:]), None)
        remarks = [mixed_note(shapes)]
        if is_true(queue, "from_route_only") and route:
            entries[name] = {"name": "none" if route == default else route, **entries[name]}
            remarks.append(f"Jobs reach it through `{route}`.")
        if unusable := _why_unusable(queue, route, answers):
            entries[name]["automatic"] = False
            remarks.append(f"Never chosen for you: {unusable}.")
        draft.notes[f"queues.{name}"] = " ".join(filter(None, remarks))
    draft.learn(gpu_models=several_models(_shapes(nodes, resources)), queues=entries)
    if not nodes:
        draft.unknown["queues.*.node"] = f"pbsnodes shows you no nodes: {answers['nodes'].complaint}."
    elif "gpu_model" not in resources:
        draft.unknown["gpu_models"] = "No resource of the nodes names their GPUs."
    draft.unknown["needs_account"] = "That, and any other rule in the site's hooks, can't be seen."


def section(answer: Answer, key: str) -> dict[str, Attributes]:
    try:
        found = table(json.loads(answer.text, strict=False), key)
    except (ValueError, RecursionError):
        return {}
    return {name: table(found, name) for name in found}


def table(attributes: object, key: str) -> dict[str, Any]:
    found = attributes.get(key) if isinstance(attributes, dict) else None
    return found if isinstance(found, dict) else {}


def count(amounts: Attributes, key: str) -> int | None:
    """Some versions print numbers as text. A value such as `@host[0]` points at another vnode's."""
    return number(str(amounts.get(key)))


def _read_resources(nodes: Sequence[Attributes], draft: ProfileDraft) -> dict[str, str]:
    present = {name for node in nodes for name in table(node, "resources_available")}
    resources = non_empty({key: next((n for n in names if n in present), None) for key, names in _USUAL_NAMES.items()})
    reason = "Resources are taken by their names. A site that wants job-wide totals needs `dialect: totals`."
    draft.guess("pbs", {"dialect": "select", **resources}, reason)
    if scratch := next((name for name in _SCRATCH if name in present), None):
        draft.guess("scratch", {"resource": scratch}, "By the resource's name.")
        draft.unknown["scratch.variable"] = "The variable that holds a job's scratch folder, such as SCRATCHDIR."
    return resources


def is_true(queue: Attributes, key: str) -> bool:
    return str(queue.get(key)).lower() == "true"


def _listed(value: object) -> list[str]:
    return [item.strip().partition("@")[0] for item in str(value).split(",")] if value else []


def _routes(queue: Attributes) -> bool:
    return str(queue.get("queue_type")).lower().startswith("r")


def _route_order(first: str, queues: Mapping[str, Attributes]) -> Iterator[str]:
    """Yields the queue and then those that it routes to, each once, in the order that PBS tries them."""
    waiting, seen = [first], set()
    while waiting:
        if (name := waiting.pop()) in queues and name not in seen:
            seen.add(name)
            yield name
            waiting += reversed(_listed(queues[name].get("route_destinations")))


def serves(node: Attributes, name: str, queue: Attributes) -> bool:
    if "queue" in node or is_true(queue, "hasnodes"):
        return str(node.get("queue")) == name
    wanted, offered = table(queue, "default_chunk"), table(node, "resources_available")
    return all(str(wanted[key]) in _listed(offered.get(key)) for key in _QUEUE_LISTS if key in wanted)


def _why_unusable(queue: Attributes, route: str | None, answers: Answers) -> str:
    users = [user.lstrip("+") for user in _listed(queue.get("acl_users"))]
    if _routes(queue):
        return "it only routes, and drops a job that fits no queue behind it"
    if not (is_true(queue, "enabled") and is_true(queue, "started")):
        return "it is disabled or stopped"
    if is_true(queue, "acl_user_enable") and not {answers["user"].text, "*"} & set(users):
        return "you are not among its users"
    groups = set(answers["groups"].text.split())
    if is_true(queue, "acl_group_enable") and not groups & set(_listed(queue.get("acl_groups"))):
        return "it takes none of your groups"
    return "no queue routes to it" if is_true(queue, "from_route_only") and not route else ""


def _mib(value: object) -> int | None:
    match = re.fullmatch(r"([0-9]{1,20})([kmgtp]?)b?", str(value).lower())
    return int(match[1]) << 10 * " kmgtp".index(match[2] or " ") >> 20 if match else None


def seconds(value: object) -> int | None:
    if not re.fullmatch(r"[0-9]{1,15}(:[0-9]{1,15}){0,2}", str(value)):
        return None
    return sum(int(part) * 60**place for place, part in enumerate(reversed(str(value).split(":"))))


def _shapes(nodes: Sequence[Attributes], resources: Mapping[str, str]) -> list[Shape]:
    """Returns one shape for each host, adding up its vnodes."""
    hosts: dict[object, list[Attributes]] = {}
    for index, node in enumerate(nodes):
        offered = table(node, "resources_available")
        hosts.setdefault(str(offered["host"]) if "host" in offered else index, []).append(offered)

    def first(vnodes: Sequence[Attributes], key: str) -> str | None:
        return next((str(vnode[resources[key]]) for vnode in vnodes if vnode.get(resources.get(key, ""))), None)

    def total(vnodes: Sequence[Attributes], key: str) -> int:
        return sum(count(vnode, key) or 0 for vnode in vnodes)

    return [
        Shape(
            cpus=total(vnodes, "ncpus"),
            memory=sum(_mib(vnode.get("mem")) or 0 for vnode in vnodes),
            gpus=total(vnodes, "ngpus"),
            gpu_model=first(vnodes, "gpu_model"),
            gpu_memory=_mib(first(vnodes, "gpu_memory")),
        )
        for vnodes in hosts.values()
    ]


def _limits(queue: Attributes, server: Attributes, shapes: Sequence[Shape]) -> dict[str, Any]:
    most, fewest = table(server, "resources_max") | table(queue, "resources_max"), table(queue, "resources_min")
    if count(fewest, "ngpus"):
        shapes = [shape for shape in shapes if shape.gpus]
    each_user = re.search(r"u:PBS_GENERIC=([0-9]{1,15})", str(queue.get("max_queued", "")))
    entry = {
        "min_time": duration(seconds(fewest.get("walltime"))),
        "max_time": duration(seconds(most.get("walltime"))),
        "min_nodes": count(fewest, "nodect") or None,
        "max_nodes": least(count(most, "nodect"), len(shapes) or None) or None,
        "max_gpus": count(most, "ngpus") or None,
        "max_jobs": (int(each_user[1]) or None) if each_user else None,
        # A job's totals also bound what it can have on one node. Without nodes, only "no GPUs" is sure.
        "node": largest(shapes, count(most, "ngpus"), count(most, "ncpus"), _mib(most.get("mem")))
        if shapes or count(most, "ngpus") == 0
        else None,
    }
    return non_empty(entry)


SURVEY = Survey(f"{ON_PATH}\ncommand -v pbsnodes", QUESTIONS, read)

"""Converts #SBATCH lines to a job's keys, reading them as sbatch does."""

import math
import re
from typing import NamedTuple

from gpuyard.importer import request
from gpuyard.importer.draft import Dialect, JobDraft
from gpuyard.importer.header import Option, keep_last, options_in
from gpuyard.schedulers.slurm.cluster import SlurmCluster
from gpuyard.spec.units import format_duration, format_memory, parse_memory

_SHORT = dict(
    pair.split(":")
    for pair in """
    A:account a:array B:extra-node-info b:begin C:constraint c:cpus-per-task D:chdir d:dependency e:error
    F:nodefile G:gpus H:hold i:input J:job-name k:no-kill L:licenses M:clusters m:distribution N:nodes
    n:ntasks O:overcommit o:output p:partition Q:quiet q:qos S:core-spec s:oversubscribe t:time v:verbose
    W:wait w:nodelist x:exclude
    """.split()  # noqa: SIM905
)
# These take no value, or one only after `=`.
_FLAGS = """
    contiguous exclusive get-user-env hold ignore-pbs nice no-kill no-requeue overcommit oversubscribe parsable
    propagate quiet reboot requeue spread-job test-only use-min-nodes verbose wait
""".split()  # noqa: SIM905
_OTHERS = """
    acctg-freq batch bb bbf cluster-constraint comment container cores-per-socket cpu-freq cpus-per-gpu deadline
    delay-boot export export-file gid gpu-bind gpu-freq gpus-per-node gpus-per-socket gpus-per-task gres gres-flags
    hint kill-on-invalid-dep mail-type mail-user mcs-label mem mem-bind mem-per-cpu mem-per-gpu mincpus network
    ntasks-per-core ntasks-per-gpu ntasks-per-node ntasks-per-socket open-mode power prefer priority profile
    reservation signal sockets-per-node switches tasks-per-node thread-spec threads-per-core time-min tmp uid
    wait-all-nodes wckey wrap
""".split()  # noqa: SIM905
_LONG = {*_SHORT.values(), *_FLAGS, *_OTHERS}
_EVENTS = {"BEGIN": ["begin"], "END": ["end"], "FAIL": ["fail"], "ALL": ["begin", "end", "fail"]}


class _Gpus(NamedTuple):
    number: int
    model: str | None
    line: int


def read(text: str, draft: JobDraft) -> None:
    options: dict[str, Option] = {}
    for option in options_in(text, draft, _parse_option):
        keep_last(option, options, draft)
    if name := options.pop("job-name", None):
        draft.name = name.text
    request.account(draft, options.pop("account", None))
    request.queue(draft, options.pop(draft.site.as_a(SlurmCluster).queue_directive, None), options)
    cpus = _size(options, draft)
    _memory(options, cpus, draft)
    if time := options.pop("time", None):
        _time(time, draft)
    _mail(options, draft)
    for option in options.values():
        _other(option, draft)


def _parse_option(word: str, rest: list[str], line: int) -> Option | None:
    if word.startswith("--") and word[2:]:
        name, equals, value = word[2:].partition("=")
        longer = [known for known in _LONG if known.startswith(name)]
        name = longer[0] if name not in _LONG and len(longer) == 1 else name
    elif word[:1] == "-" and word[1:2] in _SHORT:
        name, equals, value = _SHORT[word[1]], word[2:], word[2:]
    else:
        return None
    if not equals and name not in _FLAGS and rest and (name in _LONG or not rest[0].startswith("-")):
        equals, value = "=", rest.pop(0)
    return Option("ntasks-per-node" if name == "tasks-per-node" else name, value if equals else None, line)


def _gpu_options(options: dict[str, Option], draft: JobDraft) -> dict[str, _Gpus]:
    """Takes the options that ask for GPUs out of `options`. Other generic resources stay there."""
    if (gres := options.get("gres")) and gres.value:
        items = [item.removeprefix("gres:").removeprefix("gres/") for item in gres.value.split(",")]
        ours = next((item for item in items if item.partition(":")[0] == "gpu"), None)
        if ours:
            options["gres=gpu"] = Option("gres", ours[4:] or "1", gres.line)
            options["gres"] = Option("gres", ",".join(item for item in items if item != ours), gres.line)
            if not options["gres"].value:
                del options["gres"]
    found = {}
    for name in ("gres=gpu", "gpus-per-node", "gpus", "gpus-per-task"):
        if option := options.pop(name, None):
            if match := re.fullmatch(r"(?:([\w.-]+):)?([0-9]{1,4})|([A-Za-z][\w.-]*)", option.text):
                found[name] = _Gpus(int(match[2] or 1), match[1] or match[3], option.line)
            else:
                request.unreadable(draft, option, "gpu:1")
    return found


def _each_node(total: int, nodes: int, what: str, line: int, draft: JobDraft) -> int:
    if total % nodes:
        draft.differs(line, f"{total} {what} don't divide among {nodes} nodes.")
    return math.ceil(total / nodes)


def _size(options: dict[str, Option], draft: JobDraft) -> int:
    """Sets nodes, GPUs and CPUs. Returns the CPUs of a node."""
    if (span := options.get("nodes")) and (least := re.fullmatch(r"(\d+)-(\d+)", span.text)):
        options["nodes"] = Option("nodes", least[1], span.line)
        if least[1] != least[2]:
            draft.differs(span.line, "It takes a range of nodes.")
    names = ("nodes", "ntasks", "ntasks-per-node", "ntasks-per-gpu", "cpus-per-task", "cpus-per-gpu", "mincpus")
    lines = [options[name].line if name in options else 0 for name in names]
    nodes, tasks, per_node, per_gpu, task_cpus, gpu_cpus, least_cpus = (
        request.count(draft, options.pop(name, None), "2") for name in names
    )
    gpus = _gpu_options(options, draft)
    task_gpus = gpus["gpus-per-task"].number if "gpus-per-task" in gpus else 0
    if per_gpu or least_cpus or max((tasks or 1) / (nodes or 1), per_node or 1) > 1:
        draft.differs(max(lines[1:]), "It shares out its nodes among tasks of its own.")
    elif tasks and nodes and tasks < nodes:
        draft.differs(lines[1], "It has fewer tasks than nodes.")
    if not nodes:
        if "gpus" in gpus and gpus["gpus"].number > 1:
            draft.differs(gpus["gpus"].line, "It leaves the number of nodes to Slurm.")
        nodes = _nodes_needed(tasks, per_node, task_gpus, gpus, draft)
    nodes = min(nodes, tasks or nodes)
    if nodes > 1:
        draft.set("nodes", nodes, lines[0] or lines[1] or 1)
    # Libraries take SLURM_NTASKS to mean that srun starts their processes, so it is set only if it was.
    for name, given, line in (("ntasks", tasks, lines[1]), ("ntasks-per-node", per_node, lines[2])):
        if given == (nodes if name == "ntasks" else 1):
            draft.put("directives", name, given, line)
    if tasks:
        per_node = _each_node(tasks, nodes, "tasks", lines[1], draft)
    _gpus(gpus, nodes, per_node, draft)
    per_node = per_node or (draft.gpus // task_gpus if task_gpus else draft.gpus * (per_gpu or 0)) or 1
    cpus = gpu_cpus * draft.gpus if gpu_cpus and draft.gpus else per_node * (task_cpus or 1)
    cpus = max(cpus, least_cpus or 0)
    if cpus > 1 or task_cpus or gpu_cpus:
        draft.set("cpus", cpus, max(lines[1:]) or 1)
    return cpus


def _nodes_needed(
    tasks: int | None, per_node: int | None, task_gpus: int, gpus: dict[str, _Gpus], draft: JobDraft
) -> int:
    if tasks and per_node:
        return math.ceil(tasks / per_node)
    total = gpus["gpus"].number if "gpus" in gpus else (tasks or 1) * task_gpus
    each = next((gpus[name].number for name in ("gres=gpu", "gpus-per-node") if name in gpus), None)
    each = each or draft.queue.node.gpus
    return math.ceil(total / each) if total and each else 1


def _gpus(gpus: dict[str, _Gpus], nodes: int, tasks: int | None, draft: JobDraft) -> None:
    if not gpus:
        return
    name, *others = gpus
    number, _, line = gpus[name]
    if name == "gpus":
        number = _each_node(number, nodes, "GPUs", line, draft)
    elif name == "gpus-per-task":
        number *= tasks or 1
    request.gpus(draft, number, next((each.model for each in gpus.values() if each.model), None), line)
    for other in others:
        draft.differs(gpus[other].line, "It asks for GPUs in two ways.")
    if name == "gpus-per-task" or (name == "gpus" and nodes > 1):
        draft.differs(line, f"`{name}` leaves it to Slurm which task or node gets which GPU.")


def _memory(options: dict[str, Option], cpus: int, draft: JobDraft) -> None:
    for name, times in (("mem", 1), ("mem-per-cpu", cpus), ("mem-per-gpu", draft.gpus or 1)):
        if not (option := options.pop(name, None)):
            continue
        size = re.fullmatch(r"([0-9]{1,9})(?:([kmgt])i?b?)?", option.text, re.I)
        if "memory" in draft.keys:
            draft.fault(option.line, "sbatch takes only one way of asking for memory.", "Keep one.")
            draft.differs(option.line, "It asks for memory in two ways.")
        elif not size:
            request.unreadable(draft, option, "16G")
        elif int(size[1]):
            draft.set("memory", format_memory(parse_memory(size[1] + (size[2] or "m")) * times), option.line)
            if name != "mem" and "exclusive" in options:
                draft.differs(option.line, "Its memory depends on the size of the node.")
        else:
            _all_memory(option.line, draft)


def _all_memory(line: int, draft: JobDraft) -> None:
    draft.differs(line, "It asks for all of a node's memory.")
    if memory := draft.queue.node.memory:
        draft.set("memory", format_memory(memory), line)


def _time(option: Option, draft: JobDraft) -> None:
    found = re.fullmatch(r"(?:([0-9]{1,5})-)?([0-9]{1,7}(?::[0-9]{1,7}){0,2})", option.text)
    numbers = list(map(int, found[2].split(":"))) if found else []
    days = int(found[1] or 0) if found else 0
    units = (3600, 60, 1) if len(numbers) == 3 or (found and found[1]) else (60, 1)
    seconds = sum(n * unit for n, unit in zip(numbers, units, strict=False)) + 86400 * days
    if seconds:
        draft.set("time", format_duration(math.ceil(seconds / 60) * 60), option.line)
    elif found or option.text.upper() in ("-1", "UNLIMITED", "INFINITE"):
        draft.differs(option.line, "It asks for no time limit.")
    else:
        request.unreadable(draft, option, "4:00:00")


def _mail(options: dict[str, Option], draft: JobDraft) -> None:
    user, types = options.get("mail-user"), options.get("mail-type")
    names = types.text.upper().split(",") if types else [""]
    if user and set(names) <= _EVENTS.keys():
        events = list(dict.fromkeys(event for name in names for event in _EVENTS[name]))
        draft.set("mail", {"to": user.text, "events": events}, user.line)
        del options["mail-user"], options["mail-type"]


def _other(option: Option, draft: JobDraft) -> None:
    if option.name == "chdir":
        draft.starts_in = option.text
    elif option.name == "array":
        request.array(draft, option)
    elif option.name in ("signal", "input") or (option.name == "export" and option.text.upper() != "ALL"):
        draft.differs(option.line, f"`{option.name}` is meant for the script itself.")
    elif option.name not in ("output", "error", "export"):
        request.directive(draft, option.name, option)


DIALECT = Dialect(
    read,
    piece=re.compile(r"""\\(.)|"((?:\\.|[^"\\])*)"|'((?:\\.|[^'\\])*)'|(<[^<>]*>|[^\s])|(\s+)"""),
    unquoted=lambda text, _: re.sub(r"\\(.)", r"\1", text),
    submit_variable="SLURM_SUBMIT_DIR",
    kept_variables=r"SLURM_(JOB_?ID|SUBMIT_DIR|ARRAY_\w+|(JOB_)?NODELIST|TMPDIR|NNODES|JOB_NUM_NODES|CPUS_ON_NODE)",
    gpu_types_have_case=True,
)

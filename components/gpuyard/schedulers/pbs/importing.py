"""Converts #PBS lines to a job's keys, reading them as qsub does. Torque's and NQSV's names are understood."""

import math
import re
from dataclasses import replace

from gpuyard.importer import request
from gpuyard.importer.draft import Dialect, JobDraft
from gpuyard.importer.header import Option, keep_last, options_in
from gpuyard.schedulers.pbs.cluster import PbsCluster
from gpuyard.schedulers.pbs.directives import JOB_WIDE
from gpuyard.spec.units import format_duration, format_memory

_FLAGS = "fhIVXz"
_NQSV = {"elapstim_req": "walltime", "cpunum_job": "ncpus", "gpunum_job": "ngpus", "memsz_job": "mem"}
_TORQUE = {"ppn": "ncpus", "gpus": "ngpus"}
_EVENTS = {"b": "begin", "e": "end", "a": "fail"}
Resources = dict[str, Option]


def read(text: str, draft: JobDraft) -> None:
    options: dict[str, Option] = {}
    job_wide: Resources = {}
    for option in options_in(text, draft, _parse_option):
        if option.name == "l":
            _add_resources(option, job_wide, draft)
        elif option.name == "W" and (earlier := options.get("W")):
            options["W"] = replace(earlier, value=f"{earlier.value},{option.value}")
        else:
            keep_last(option, options, draft, dash="-")
    if name := options.pop("N", None):
        draft.name = name.text
    request.account(draft, options.pop(draft.site.as_a(PbsCluster).pbs.account_option, None))
    request.queue(draft, options.pop("q", None), {})
    if walltime := job_wide.pop("walltime", None):
        _time(walltime, draft)
    _size(job_wide, options.pop("b", None), draft)
    if "wd" in job_wide:
        draft.starts_in = "."
    for option in job_wide.values():
        request.directive(draft, option.name if option.name in JOB_WIDE else f"l.{option.name}", _unquoted(option))
    _mail(options, draft)
    if "J" in options and "r" in options and options["r"].value == "y":
        # gpuyard makes every array rerunnable itself.
        del options["r"]
    for option in options.values():
        _other(option, draft)
    _implied_gpus(draft)


def _implied_gpus(draft: JobDraft) -> None:
    queue = draft.queue
    is_whole = queue.whole_nodes_from and draft.nodes >= queue.whole_nodes_from
    if not draft.gpus and queue.node.gpus and is_whole:
        request.gpus(draft, queue.node.gpus, None, draft.lines["queue"])
        draft.differs(draft.lines["queue"], "It leaves the GPUs to its queue.")


def _parse_option(word: str, rest: list[str], line: int) -> Option | None:
    if not re.match(r"-[A-Za-z]", word):
        return None
    if word[1] in _FLAGS:
        return Option(word[1], None, line)
    return Option(word[1], word[2:] or (rest.pop(0) if rest else ""), line)


def _items(text: str, separator: str) -> list[str]:
    """Splits at the separator, except within a second level of quotes, which the directive's parsing leaves."""
    items = re.findall(rf"""(?:"[^"]*"|'[^']*'|[^{separator}])+""", text)
    return [re.sub("['\"]", "", item) if separator == ":" else item for item in items]


def _unquoted(option: Option) -> Option:
    return replace(option, value=option.value and option.value.replace("\n", ",").strip("'\""))


def _parse_resource(item: str, line: int, synonyms: dict[str, str]) -> Option:
    name, equals, value = item.partition("=")
    return Option(synonyms.get(name.lower(), name.lower()), value if equals else None, line)


def _add_resources(option: Option, job_wide: Resources, draft: JobDraft) -> None:
    for item in _items(option.text, ","):
        resource = _parse_resource(item, option.line, _NQSV)
        if item.partition("=")[0].lower() in (*_NQSV, "nodes"):
            draft.differs(option.line, "It asks in Torque's or NQSV's words, and keys would ask in PBS Pro's.")
        if (first := job_wide.setdefault(resource.name, resource)) is not resource:
            draft.fault(
                option.line, f"`{resource.name}` has no effect here: the first wins, on line {first.line}.", "Keep one."
            )


def _chunk(option: Option, draft: JobDraft) -> tuple[int, Resources]:
    """Returns the number of nodes and the resources of each."""
    chunks = [_items(chunk, ":") for chunk in _items(option.text, "+")] or [[]]
    counts = [chunk.pop(0) if chunk and "=" not in chunk[0] else "1" for chunk in chunks]
    nodes = sum(request.count(draft, replace(option, value=number), "2") or 1 for number in counts)
    kept = next((chunk for chunk in chunks if "gpus=" in "".join(chunk)), chunks[0])
    if any(chunk != kept for chunk in chunks):
        draft.differs(option.line, "Its nodes are not all alike.")
    resources = [_parse_resource(item, option.line, _TORQUE if option.name == "nodes" else {}) for item in kept]
    each = {resource.name: resource for resource in resources}
    if option.name == "nodes" and "ncpus" in each:
        each["mpiprocs"] = replace(each["ncpus"], name="mpiprocs")
    return nodes, each


def _size(job_wide: Resources, nqsv_nodes: Option | None, draft: JobDraft) -> None:
    site = draft.site.as_a(PbsCluster)
    own = ("ncpus", "ngpus", "mem", site.pbs.gpu_memory, site.pbs.gpu_model, site.scratch.resource)
    totals = {name: job_wide.pop(name) for name in own if name in job_wide and name}
    chunked = job_wide.pop("select", None) or job_wide.pop("nodes", None)
    if chunked:
        nodes, each = _chunk(chunked, draft)
    elif nqsv_nodes:
        nodes, each, totals = request.count(draft, nqsv_nodes, "2") or 1, totals, {}
    else:
        nodes, each = _nodes_of_totals(totals, draft), {}
        if totals and "place" not in job_wide and not site.site:
            draft.cluster["pbs"] = {"dialect": "totals"}
    if nodes > 1:
        draft.set("nodes", nodes, (chunked or nqsv_nodes or totals["ncpus"]).line)
    for name in sorted(totals.keys() & each.keys()):
        draft.differs(totals.pop(name).line, f"It asks for `{name}` in two ways.")
    if "ncpus" not in each | totals:
        draft.differs(chunked.line if chunked else 1, "It leaves the CPUs to its queue.")
    if nodes > 1 and chunked and "place" not in job_wide:
        draft.differs(chunked.line, "Its chunks may share a node.")
    if (site.pbs.dialect == "totals" or "pbs" in draft.cluster) == bool(chunked) or (chunked and totals):
        draft.differs(1, "It words its request in another way than the cluster's `pbs.dialect`.")
    model = each.pop(site.pbs.gpu_model or "", None) or totals.pop(site.pbs.gpu_model or "", None)
    for resources, shared_by in ((each, 1), (totals, nodes)):
        for resource in resources.values():
            _resource(_unquoted(resource), shared_by, model.value if model else None, draft)
    if model and not draft.gpus:
        request.directive(draft, model.name, model)


def _nodes_of_totals(totals: Resources, draft: JobDraft) -> int:
    each = draft.queue.node.cpus
    cpus = totals["ncpus"].text if "ncpus" in totals else ""
    return math.ceil(int(cpus) / each) or 1 if each and re.fullmatch("[0-9]{1,6}", cpus) else 1


def _resource(option: Option, nodes: int, model: str | None, draft: JobDraft) -> None:
    site = draft.site.as_a(PbsCluster)
    sizes = {"mem": "memory", site.pbs.gpu_memory: "gpu_memory", site.scratch.resource: "scratch"}
    if option.name == "ncpus":
        if cpus := request.count(draft, option, "2"):
            draft.set("cpus", math.ceil(cpus / nodes), option.line)
    elif option.name == "ngpus":
        request.gpus(draft, math.ceil((request.count(draft, option, "2") or 0) / nodes), model, option.line)
    elif key := sizes.get(option.name):
        if mib := _mib(option, key, draft):
            draft.set(key, format_memory(math.ceil(mib / (1 if key == "gpu_memory" else nodes))), option.line)
    else:
        is_ambiguous = option.name in JOB_WIDE or len(option.name) == 1
        name = f"select.{option.name}" if is_ambiguous else option.name
        request.directive(draft, name, option)


def _mib(option: Option, key: str, draft: JobDraft) -> int:
    size = re.fullmatch(r"([0-9]{1,15}(?:\.[0-9]{1,6})?)([kmgt]?)i?([bw]?)", option.text.lower())
    if not size:
        request.unreadable(draft, option, "16gb")
        return 0
    mib = float(size[1]) * 1024.0 ** (" kmgt".index(size[2] or " ") - 2) * (8 if size[3] == "w" else 1)
    if mib < 1:
        draft.fault(
            option.line, f"`{option.name}={option.value}` is less than 1MB.", "A bare number is bytes. Write 16gb."
        )
        draft.differs(option.line, f"`{key}` can't be so small.")
    return math.ceil(mib) if mib >= 1 else 0


def _time(option: Option, draft: JobDraft) -> None:
    is_clock = re.fullmatch(r"[0-9]{1,8}(:[0-9]{1,6}){0,3}", option.text)
    numbers = reversed(is_clock[0].split(":")) if is_clock else ()
    if seconds := sum(int(n) * unit for n, unit in zip(numbers, (1, 60, 3600, 86400), strict=False)):
        draft.set("time", format_duration(seconds), option.line)
    else:
        request.unreadable(draft, option, "4:00:00")


def _mail(options: dict[str, Option], draft: JobDraft) -> None:
    user, letters = options.get("M"), options["m"].value or "n" if "m" in options else "a"
    if user and "," not in user.text and set(letters) <= _EVENTS.keys():
        events = [event for letter, event in _EVENTS.items() if letter in letters]
        draft.set("mail", {"to": user.text, "events": events}, user.line)
        del options["M"]
        options.pop("m", None)


def _other(option: Option, draft: JobDraft) -> None:
    shown = _unquoted(replace(option, name=f"-{option.name}"))
    if option.name in "dw":
        draft.starts_in = shown.text
    elif option.name in "Jt":
        request.array(draft, shown)
    elif option.name not in "oejkvS":
        request.directive(draft, option.name, shown)
    if option.name in "dwtvS":
        draft.differs(option.line, f"`{shown.name}` is meant for the script itself.")


DIALECT = Dialect(
    read,
    # Between qsub's quotes a backslash is text.
    piece=re.compile(r"""\\(.)|"([^"]*)"|'([^']*)'|(<[^<>]*>|[^\s])|(\s+)"""),
    # A comma in a quoted value doesn't separate two resources, so it is kept apart as a newline.
    unquoted=lambda text, before: text.replace(",", "\n") if before.endswith("=") else text,
    submit_variable="PBS_O_WORKDIR",
    kept_variables=r"PBS_(JOBID|O_WORKDIR|ARRAY_INDEX|NODEFILE|JOBFS|O_HOME|QUEUE)",
    sign="PBS_",
    starts_at_home=True,
    has_loose_lines=True,
)

"""A job's request as qsub options, in either dialect."""

import re
import shlex

from gpuyard.execution import layout
from gpuyard.plan.directives import array_range, passed_through
from gpuyard.plan.gpu_types import site_word
from gpuyard.plan.model import Job, JobScript
from gpuyard.plan.requests import scheduler_queue
from gpuyard.schedulers.pbs.cluster import PbsCluster, bare_name
from gpuyard.spec.limits import Directives
from gpuyard.spec.units import format_clock

Option = tuple[str, str | None]
# Any other resource goes in the chunk, unless it is written `l.NAME`.
JOB_WIDE = ("place", "filesystems", "storage", "wd", "software", "cput", "pmem", "jobfs")
_MAIL = {"fail": "a", "begin": "b", "end": "e"}


def _size(mib: int | None) -> str | None:
    return None if not mib else f"{mib}mb" if mib % 1024 else f"{mib // 1024}gb"


def _pair(name: str, value: str | bool) -> str:
    if value is True:
        return name
    # A bare comma would start another resource.
    return f'{name}="{value}"' if re.search(r"[,\s]", str(value)) else f"{name}={value}"


def _of_a_node(job: Job, times: int) -> Directives:
    request, cluster = job.request, job.on(PbsCluster)
    queue = cluster.queues.get(request.queue or "")
    needs_model = request.gpu_model and not (queue and queue.node.gpu_model)
    amounts = {
        "ncpus": str(int(request.cpus or 1) * times),
        "mem": None if cluster.assigns_memory else _size((request.memory_mib or 0) * times),
        "ngpus": str(request.gpus * times) if request.gpus else None,
        cluster.pbs.gpu_memory: None if queue and queue.node.gpu_memory else _size(job.spec.gpu_memory),
        cluster.pbs.gpu_model: (site_word(job) or request.gpu_model) if needs_model else None,
        cluster.scratch.resource: _size((job.spec.scratch or 0) * times),
    }
    return {name: value for name, value in amounts.items() if name and value}


def resources(job: Job) -> list[Option]:
    request, settings = job.request, job.on(PbsCluster).pbs
    chunked = settings.dialect == "select"
    own = _of_a_node(job, 1 if chunked else request.nodes)
    chunk: Directives = own if chunked else {}
    # Without `scatter`, two chunks can land on one node.
    wide: Directives = ({"place": "scatter"} if request.nodes > 1 else {}) if chunked else own
    flags: list[Option] = []
    for name, value in passed_through(job).items():
        if len(name) == 1:
            flags.append((name, None if value is True else str(value)))
        elif chunked and name.lower() not in JOB_WIDE and not name.startswith("l."):
            chunk[bare_name(name)] = "True" if value is True else value
        else:
            wide[bare_name(name)] = value
    if request.time_s:
        wide["walltime"] = format_clock(request.time_s)
    select = ":".join([f"select={request.nodes}", *(_pair(name, value) for name, value in chunk.items())])
    named = [(settings.account_option, request.account), ("q", scheduler_queue(job))]
    return [
        *((flag, value) for flag, value in named if value),
        *([("l", select)] if chunked else []),
        *(("l", _pair(name, value)) for name, value in wide.items()),
        *flags,
    ]


def _beside_its_own(job: Job, script: JobScript) -> list[Option]:
    """A script is given only what it lacks, or was overridden in."""
    own, cluster = script.request.options, job.on(PbsCluster)
    by_key = {"time": "walltime", "account": cluster.pbs.account_option, "queue": "q"}
    written = " ".join(script.request.directives)
    names = {name for key, name in by_key.items() if key in script.overridden} | ({by_key["account"]} - own.keys())
    names |= {name for name in map(bare_name, cluster.directives) if name not in own and f"{name}=" not in written}
    names |= set(map(bare_name, job.spec.directives))
    ours = [
        (flag, value)
        for flag, value in resources(job)
        if (str(value).partition("=")[0] if flag == "l" else flag) in names
    ]
    return [*[("N", job.name)] * ("N" not in own), *ours]


def of_script(job: Job, folder: str, tag: str) -> list[str]:
    spec, script = job.spec, job.script
    options = _beside_its_own(job, script) if script else [("N", job.name), *resources(job)]
    # PBS refuses an array of one.
    if job.request.points > 1 and not script:
        options += [("J", array_range(job)), ("r", "y")]
    if spec.mail:
        options += [("M", spec.mail.to), ("m", "".join(sorted({_MAIL[event] for event in spec.mail.events})))]
    own = re.sub(r"=([^=,]*\n[^,]*)", r'="\1"', script.request.options.get("v", "")) if script else ""
    # A script may have begun as a copy of one of ours, and so have the tag of another job.
    own = re.sub(r"(^|,)GPUYARD_TAG=[^,]*", "", own).lstrip(",")
    variables = ",".join(filter(None, (own.replace("\n", ","), f"GPUYARD_TAG={tag}")))
    # Without `-k doe` there is no log until the job has ended.
    options += [("j", "oe"), ("k", "doe"), ("o", f"{folder}/{layout.LOGS}/"), ("v", variables)]
    ours = [f"-{flag}" if value is None else f"-{flag} {_quoted(value)}" for flag, value in options]
    if not script:
        return ours
    # Of two values of a resource the first wins, and of two of any other option the last.
    first = [line for line in ours if line.startswith("-l ")]
    return [*first, *script.request.directives, *(line for line in ours if line not in first)]


def _quoted(value: str) -> str:
    """qsub joins quoted pieces into one word, as a shell does."""
    if re.fullmatch(r"[\w@%+=:,./-]+", value):
        return value
    return shlex.quote(value) if '"' in value else f'"{value}"'

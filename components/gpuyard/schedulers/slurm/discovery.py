"""Drafts a profile from Slurm's partitions, nodes and accounts."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from gpuyard.discovery.answers import Answers
from gpuyard.discovery.draft import ProfileDraft, Survey, non_empty
from gpuyard.discovery.nodes import Shape, duration, largest, least, mixed_note, number, size
from gpuyard.findings import GpuyardError
from gpuyard.schedulers.slurm import text
from gpuyard.schedulers.slurm.text import Record, gpus_by_type, listed, pairs, seconds
from gpuyard.sites.gpu_tables import gpus_named

_QOS = "Name,MaxWall,MaxTRES,MaxTRESPU,MaxSubmitPU"
QUESTIONS = {
    "partitions": "scontrol -o show partition",
    "nodes": "scontrol -o show node",
    "config": "scontrol show config",
    "accounts": text.ACCOUNTS,
    "default_account": 'sacctmgr -nP show user "$(id -un)" format=DefaultAccount',
    "qos": f"sacctmgr -nP show qos format={_QOS}",
    "mpi": "srun --mpi=list 2>&1",
    "clusters": "sacctmgr -nP show clusters format=Cluster",
}


@dataclass(frozen=True)
class _NodePart:
    """A node with several types of GPU has one of these for each type. Any other node has one."""

    name: str
    shape: Shape
    feature: str | None = None
    """If the GPUs have no type, their model was guessed from this feature of the node."""


def read(answers: Answers, draft: ProfileDraft) -> None:
    partitions = text.records(answers["partitions"].text, "PartitionName")
    if not partitions:
        said = answers["partitions"].complaint if answers["partitions"].status else "it shows you none"
        raise GpuyardError(f"Slurm lists no partitions: {said}.", "Try again once `sinfo` works there.")
    config, nodes = text.settings(answers["config"].text), text.records(answers["nodes"].text, "NodeName")
    accounts = _read_accounts(answers, config, draft)
    limits = {row["Name"]: row for row in text.rows(answers["qos"].text, _QOS)}
    queues: dict[str, dict[str, Any]] = {}
    for partition in sorted(partitions, key=_order):
        name = partition["PartitionName"]
        members = [part for node in nodes if name in listed(node.get("Partitions")) for part in _node_parts(node)]
        reader = _PartitionReader(partition, config, limits.get(partition.get("QoS", ""), {}), draft)
        unusable = _why_unusable(partition, accounts, answers["groups"].text.split())
        queues |= reader.entries(members, unusable, taken=[other["PartitionName"] for other in partitions])
    draft.learn_platform(node.get("Arch", "") for node in nodes)
    types = sorted({word for node in nodes for word in gpus_by_type(node.get("Gres")) if word})
    draft.learn(gpu_types={word: word for word in types}, queues=queues)
    _read_hardware([part.shape for node in nodes for part in _node_parts(node)], draft)
    _read_scheduler(answers, config, draft)
    draft.unknown["queues.*.max_jobs"] = "Limits of your own QOS or account, and rules in a submit plugin."


def _read_scheduler(answers: Answers, config: Record, draft: ProfileDraft) -> None:
    # Indices start at 0, and must be below MaxArraySize.
    tasks = re.search(r"max_array_tasks=(\d+)", config.get("SchedulerParameters", ""))
    draft.learn(max_array=least(number(config.get("MaxArraySize")), tasks and int(tasks[1])) or None)
    listed = re.findall(r"(?m)^(?:srun: )?\s*(\w+)\s*$", answers["mpi"].text)
    own = [name for name in ("cray_shasta", "pmix", "pmi2") if name in listed]
    has_default = config.get("MpiDefault", "none") not in ("none", "(null)")
    draft.learn(mpi=[*["default"] * has_default, *own, "mpirun"] if listed else None)
    if others := sorted({*answers["clusters"].text.split()} - {config.get("ClusterName", "")}):
        draft.unknown["slurm_cluster"] = f"This login node may also submit to {', '.join(others)}."


def _order(partition: Record) -> tuple[bool, float]:
    return partition.get("Default") != "YES", seconds(partition.get("MaxTime")) or float("inf")


def _read_accounts(answers: Answers, config: Record, draft: ProfileDraft) -> list[str]:
    accounts, default = sorted(set(answers["accounts"].text.split())), answers["default_account"].text
    is_enforced = "associations" in config.get("AccountingStorageEnforce", "")
    if is_enforced and not answers["default_account"].status:
        draft.learn(needs_account=not default)
    if accounts:
        yours = ", ".join(f"{name} (the default)" if name == default else name for name in accounts)
        draft.unknown["account"] = f"Set it in your stack file. Yours are: {yours}."
    elif is_enforced:
        draft.unknown["account"] = "Slurm requires one, and shows none of yours. Ask the site."
    return accounts


def _read_hardware(shapes: Sequence[Shape], draft: ProfileDraft) -> None:
    if not shapes:
        draft.unknown["queues.*.node"] = "Slurm doesn't show you its nodes."
    elif not any(shape.memory for shape in shapes):
        draft.guess("assigns_memory", True, "No node declares its memory, so Slurm would refuse --mem.")
    models = {shape.gpu_model for shape in shapes if shape.gpus}
    if None in models:
        draft.unknown["queues.*.node.gpu_model"] = "Some GPUs have no type in Slurm."
    if unsure := sorted(model for model in models if model and len(gpus_named(model)) != 1):
        draft.unknown["queues.*.node.gpu_memory"] = f"The name doesn't tell it for {', '.join(unsure)}."
    if {gpu.vendor for model in models if model for gpu in gpus_named(model)} == {"amd"}:
        draft.guess("gpu_flag", "rocm", "The GPUs' types are AMD's.")


def _node_parts(node: Record) -> Iterator[_NodePart]:
    cpus = number(node.get("CPUEfctv") or node.get("CPUTot"))
    # A node whose memory was never configured has 1 MB.
    installed = number(node.get("RealMemory")) or 1
    memory = installed - (number(node.get("MemSpecLimit")) or 0) if installed > 1 else None
    feature = next(filter(gpus_named, listed(node.get("AvailableFeatures"))), None)
    for word, count in (gpus_by_type(node.get("Gres")) or {"": 0}).items():
        hint = feature if count and not word else None
        fitting = gpus_named(word or hint or "")
        each = fitting[0].memory_mib if len(fitting) == 1 else None
        yield _NodePart(node["NodeName"], Shape(cpus, memory, count, word or hint, each), hint)


def _why_unusable(partition: Record, accounts: Sequence[str], groups: Sequence[str]) -> str:
    allowed, denied = listed(partition.get("AllowAccounts", "ALL")), listed(partition.get("DenyAccounts"))
    usable = [name for name in accounts if name not in denied and (allowed == ["ALL"] or name in allowed)]
    if partition.get("State", "UP") != "UP":
        return f"its state is {partition['State']}"
    if accounts and not usable:
        return "it takes none of your accounts"
    if not {"ALL", *groups} & set(listed(partition.get("AllowGroups", "ALL"))):
        return "it takes none of your groups"
    if partition.get("RootOnly") == "YES":
        return "it is for root"
    return "it needs a reservation" if partition.get("ReqResv") == "YES" else ""


@dataclass(frozen=True)
class _PartitionReader:
    partition: Record
    config: Record
    qos: Record
    draft: ProfileDraft

    def entries(self, members: Sequence[_NodePart], unusable: str, taken: Sequence[str]) -> dict[str, dict[str, Any]]:
        """A partition that mixes kinds of GPU also gets a queue for each, so that a job is checked against its kind."""
        name = self.partition["PartitionName"]
        kinds: dict[str, list[_NodePart]] = {}
        for member in members:
            kind = re.sub(r"[^\w.+-]", "-", member.shape.gpu_model or ("gpu" if member.shape.gpus else "cpu"))
            kinds.setdefault(f"{name}-{kind}", []).append(member)
        if len(kinds) == 1 or set(kinds) & set(taken):
            kinds = {}
        manual = {"automatic": False}
        found = {name: self._entry(name, members) | (manual if unusable or kinds else {})}
        for key, alike in kinds.items():
            selector = non_empty({"directives": non_empty({"constraint": alike[0].feature})})
            found[key] = {"name": name, **self._entry(key, alike), **selector} | (manual if unusable else {})
        remarks = (
            "The default partition." * (self.partition.get("Default") == "YES"),
            unusable and f"Never chosen for you: {unusable}.",
            mixed_note([member.shape for member in members]),
            f"A job that names no queue gets one of {', '.join(kinds)}." * bool(kinds and not unusable),
        )
        self.draft.notes[f"queues.{name}"] = " ".join(filter(None, remarks))
        if len({bool(member.shape.gpus) for member in members}) > 1:
            self.draft.guesses[f"queues.{name}.node.gpus"] = "Only some of its nodes have GPUs."
        return found

    def _entry(self, key: str, members: Sequence[_NodePart]) -> dict[str, Any]:
        partition, job_limits = self.partition, pairs(self.qos.get("MaxTRES"))
        node = largest(
            [member.shape for member in members],
            cpus=number(partition.get("MaxCPUsPerNode")),
            memory=number(partition.get("MaxMemPerNode")) or None,
        )
        self._mark_guesses(key, node, members)
        count = len({member.name for member in members}) or number(partition.get("TotalNodes")) or None
        fewest = number(partition.get("MinNodes")) or 0
        has_own_default = number(partition.get("DefMemPerNode")) or number(partition.get("DefMemPerCPU"))
        is_exclusive = partition.get("OverSubscribe") == "EXCLUSIVE" or partition.get("Exclusive") in ("NODE", "TOPO")
        entry = {
            "max_time": duration(least(seconds(partition.get("MaxTime")), seconds(self.qos.get("MaxWall")))),
            "min_nodes": fewest if fewest > 1 else None,
            "max_nodes": least(count, number(partition.get("MaxNodes")), number(job_limits.get("node"))) or None,
            "max_gpus": number(job_limits.get("gres/gpu")),
            "max_jobs": number(self.qos.get("MaxSubmitPU")) or None,
            "gpus_per_user": number(pairs(self.qos.get("MaxTRESPU")).get("gres/gpu")),
            "node": node,
            "whole_nodes_from": 1 if is_exclusive else None,
            "memory_per_cpu": size(number((partition if has_own_default else self.config).get("DefMemPerCPU"))),
            "per_gpu": self._per_gpu(key) if node.get("gpus") else None,
        }
        return non_empty(entry)

    def _per_gpu(self, key: str) -> dict[str, Any]:
        defaults = pairs(self.config.get("JobDefaults")) | pairs(self.partition.get("JobDefaults"))
        cpus, memory = number(defaults.get("DefCpuPerGPU")) or None, size(number(defaults.get("DefMemPerGPU")))
        if cpus or memory:
            self.draft.guesses[f"queues.{key}.per_gpu"] = "Slurm's defaults for a GPU, which may not be limits."
        return non_empty({"cpus": cpus, "memory": memory})

    def _mark_guesses(self, key: str, node: dict[str, Any], members: Sequence[_NodePart]) -> None:
        guesses, model = self.draft.guesses, node.get("gpu_model")
        if model and any(member.feature for member in members):
            guesses[f"queues.{key}.node.gpu_model"] = "From a feature of its nodes."
        elif model and not gpus_named(model):
            guesses[f"queues.{key}.node.gpu_model"] = (
                f"gpuyard knows no GPU `{model}`. Write the model's usual name there, and as its key in `gpu_types`."
            )
        if "gpu_memory" in node:
            guesses[f"queues.{key}.node.gpu_memory"] = "From the model's name."


SURVEY = Survey("command -v scontrol", QUESTIONS, read)

"""Jobs, services and notebooks."""

import math
import os
import re
from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self

from pydantic import Field, PlainValidator, PrivateAttr, model_validator
from pydantic.functional_validators import ModelWrapValidatorHandler

from gpuyard.spec import ceilings
from gpuyard.spec.base import (
    TOO_LARGE,
    BadValueError,
    ClusterPath,
    DnsLabel,
    Env,
    Line,
    Lines,
    LocalPath,
    LocalPaths,
    Matching,
    Model,
    Port,
    Text,
    TextOrNumber,
    VariableName,
    Whole,
    as_text,
)
from gpuyard.spec.forms import SCALAR, AlsoWrittenAs, OneOrMore, ShortFor, WrittenAs, either, text_like
from gpuyard.spec.limits import Version, Waivers, Word
from gpuyard.spec.pod_keys import Domain, PodKeys, Schedule
from gpuyard.spec.scheduled import Requeue, Scheduled
from gpuyard.spec.sweep import Sweep, as_columns
from gpuyard.spec.units import SIZE_SCHEMA, Cpus, Duration, GpuRequest, Gpus, Memory


@dataclass(frozen=True)
class Mount:
    source: str
    target: str
    read_only: bool = False


def _parse_mount(value: object) -> Mount:
    match = re.fullmatch(r"([^:\n\0]+):([/~$][^:\n\0]*)(?::(ro|rw))?", value) if isinstance(value, str) else None
    if not match:
        fix = "Write source:/target or source:/target:ro, with no space after a colon."
        raise BadValueError(f"`{value}` is not a mount.", fix)
    return Mount(match[1], match[2].rstrip("/") or "/", match[3] == "ro")


_MOUNT_SCHEMA = text_like(r"[^:]+:[/~$][^:]*(:r[ow])?", "~/data:/data:ro")
Mounts = Annotated[tuple[Annotated[Mount, PlainValidator(_parse_mount), WrittenAs(str, _MOUNT_SCHEMA)], ...], OneOrMore]


class Storage(Model):
    size: Memory = Field(description="The volume's size.")
    of: DnsLabel | None = Field(None, description="Take over the volume of this former workload.")


def _storage(value: object) -> object:
    if value is False or str(value).lower() == "none":
        return None
    return value if isinstance(value, dict) else {"size": value}


_SIZE_OR_NONE = either(SIZE_SCHEMA, {"enum": ["none", "None", "NONE", False]})
OwnStorage = Annotated[Storage | None, AlsoWrittenAs(str, _SIZE_OR_NONE, parse=_storage)]


class Workload(PodKeys):
    cluster: Lines = Field((), description="Where it runs; a list declares it on each. Optional if there is one.")
    hosts: Lines = Field((), description="Which of the cluster's hosts it may have; by default, any.")
    image: Line | None = Field(
        None, description="A declared image, a catalogue name, a reference or a SIF's path; by default, no container."
    )
    gpus: Gpus = Field(GpuRequest(), description="GPUs on each node; `V100:8` names a model.")
    cpus: Cpus | None = Field(None, description="CPUs on each node; by default, the site's ratio.")
    memory: Memory | None = Field(None, description="Memory on each node; by default, the site's ratio.")
    run: Text | None = Field(None, description="Shell that stops at its first failure, or a script or an .ipynb.")
    args: tuple[TextOrNumber, ...] | None = Field(
        None, description="Start the image's entry point, or `script`, with these."
    )
    workdir: ClusterPath | None = Field(None, description="The folder it starts in.")
    env: Env = Field({}, description="Variables. `${NAME}` expands on the cluster, and nothing else does.")
    env_file: LocalPaths = Field((), description=".env files on this machine. `env` wins over them.")
    code: LocalPath | None = Field(None, description="A folder of this machine, kept in step. It starts there.")
    data: Lines = Field((), description="Declared data sets and models, each read-only at `$DATA_<NAME>`.")
    shm_size: Memory | None = Field(None, description="The size of /dev/shm, which counts as memory.")
    cuda: Version | None = Field(None, description="The image's CUDA version, where its name doesn't tell.")
    waive: Waivers = Field({}, description="Rules that don't hold for it, each with the reason.")
    secrets: Annotated[tuple[VariableName, ...], OneOrMore] = Field(
        (), description="Secrets, given as variables of the same names."
    )
    mounts: Mounts = Field(
        (), description="`source:target[:ro]`, the source being a path or one of the cluster's volumes."
    )

    @model_validator(mode="after")
    def _one_command(self) -> Self:
        if self.run is not None and self.args is not None:
            cause = "`run` bypasses the image's entry point, and `args` starts it."
            raise BadValueError(cause, "Keep one of the two.", key="args")
        if self.run is not None and not self.run.strip():
            raise BadValueError("there is nothing to run.", "Write a command.", key="run")
        return self


_SAID_BY_A_SCRIPT = (
    "run image mounts nodes gpus cpus memory gpu_memory scratch launch mpi array sweep max_parallel requeue clean_env"
)


class JobSpec(Workload, Scheduled):
    nodes: Whole = Field(1, ge=1, le=ceilings.NODES, description="How many nodes.")
    launch: Literal["per-node", "per-gpu", "plain"] = Field(
        "per-node", description="How often `run` is started. `plain` is once, with no rendezvous variables."
    )
    mpi: bool | Word = Field(
        False, description="Its tasks form one MPI world, by default one for each GPU. A name chooses the flavour."
    )
    script: Annotated[str, WrittenAs(str | os.PathLike[str], SCALAR, parse=as_text)] | None = Field(
        None, description="A Slurm or PBS script on this machine, or its text, to run as it is."
    )
    ports: Annotated[tuple[Port, ...], OneOrMore] = Field((), description="Ports that `gpuyard open` tunnels to.")
    array: Whole | None = Field(None, ge=1, description="Run it this many times, each with its ARRAY_INDEX.")
    sweep: Sweep = Field(
        {}, description="Variables, each with a list of values, for every combination. Or a list of points."
    )
    max_parallel: Whole | None = Field(None, ge=1, description="The most points that run at once.")
    after: Lines = Field((), description="Jobs whose latest runs must succeed first.")
    even_if_failed: bool = Field(False, description="Start once those runs have ended, however they did.")
    rehearse: Duration | None = Field(None, description="`gpuyard run` first tries the command for this long.")
    requeue: Annotated[Requeue, ShortFor("max")] | None = Field(
        None, description="Start it again, at most this often: near its time limit, or on Kubernetes after an eviction."
    )
    schedule: Annotated[Schedule, ShortFor("cron")] | None = Field(
        None, description="On Kubernetes: when a run starts by itself, as cron writes it."
    )
    submit: Literal["manual", "on-change"] = Field("manual", description="Whether `up` submits it when it changes.")
    _lists_points: bool = PrivateAttr(False)

    @property
    def starts_by_itself(self) -> bool:
        return self.submit == "on-change" or bool(self.schedule)

    @property
    def lists_points(self) -> bool:
        """Whether the sweep was written as a list. Point n then has the nth value of each variable."""
        return self._lists_points

    @property
    def points(self) -> int:
        """How many times one run starts the command, for all of its array's and its sweep's values."""
        counts = [len(values) for values in self.sweep.values()]
        return (self.array or 1) * math.prod(counts[:1] if self.lists_points else counts)

    @model_validator(mode="wrap")
    @classmethod
    def _with_listed_points(cls, data: Any, validate: ModelWrapValidatorHandler[Self]) -> Self:
        if not (isinstance(data, dict) and isinstance(data.get("sweep"), list | tuple)):
            return validate(data)
        spec = validate(data | as_columns(data["sweep"], data.get("env")))
        spec._lists_points = True
        return spec

    @model_validator(mode="after")
    def _with_tasks_for_mpi(self) -> Self:
        if self.mpi and self.launch == "plain":
            raise BadValueError("with `launch: plain`, starting MPI is up to `run`.", "Keep one of the two.", key="mpi")
        if self.mpi and self.gpus.count and "launch" not in self.model_fields_set:
            vars(self)["launch"] = "per-gpu"
        return self

    @model_validator(mode="after")
    def _has_a_command(self) -> Self:
        if self.run is None and self.args is None and self.script is None:
            fix = "Add `run:`, `script:`, or `args:` for the image's entry point."
            raise BadValueError("it has nothing to run.", fix)
        for key in _SAID_BY_A_SCRIPT.split() if self.script is not None else ():
            if key in self.model_fields_set:
                raise BadValueError("a `script` runs as it is.", f"Remove `{key}`, and say it in the script.", key=key)
        return self

    @model_validator(mode="after")
    def _can_be_counted(self) -> Self:
        # Each kind of cluster has a far lower limit of its own, but the cost is worked out before that is applied.
        if self.sweep and self.points >= TOO_LARGE:
            cause = f"it has {TOO_LARGE:,} points or more, one for every combination of its values."
            raise BadValueError(cause, "Sweep fewer variables.", key="sweep")
        return self


class Server(Workload):
    """What services and notebooks share."""

    port: Port = Field(8888, description="The port it listens on.")
    storage: OwnStorage = Field(None, description="A volume of its own, mounted at its working folder.")
    nodes: Whole = Field(
        1, ge=1, le=ceilings.NODES, description="On Podman: how many hosts, whose containers know of each other."
    )
    start_timeout: Duration = Field(1200, description="How long `up` waits for it to answer.")


class Service(Server):
    ready: Annotated[Line, Matching(r"/\S*", "a URL's path", "Write it like /health.")] | None = Field(
        None, description="A path that answers once it is ready; by default, an open port is enough."
    )
    replicas: Whole = Field(1, ge=0, le=ceilings.NODES, description="How many copies.")
    public: bool = Field(False, description="Give it an address, where anyone can reach it unless it has a `token`.")
    host: Domain | None = Field(None, description="On Kubernetes: the host name of that address.")
    token: bool = Field(False, description="On Kubernetes: let in only requests with a token that `up` makes.")


class Notebook(Server, Scheduled):
    storage: OwnStorage = Field(
        default_factory=lambda: Storage.model_validate({"size": "10GB"}),
        description="A volume of its own, mounted at its working folder: 10GB, unless it is `none`.",
    )
    public: bool = Field(True, description="Give it an address, guarded by its token.")
    idle_timeout: Duration | None = Field(None, description="Stop it once it has been idle for this long.")

"""What a site allows and what it charges."""

from fnmatch import fnmatchcase
from typing import Annotated, Literal, Self

from pydantic import Field, PlainValidator, model_validator

from gpuyard.spec.base import BadValueError, Line, Lines, Matching, Model, Number, Text, Whole
from gpuyard.spec.forms import NULL, SCALAR, OneOrMore, WrittenAs, either
from gpuyard.spec.units import Cpus, Duration, Memory


def _directive_value(value: object) -> str | bool:
    if value is None or isinstance(value, bool):
        return value is not False
    text = str(value)
    if not isinstance(value, str | int | float) or not text.isprintable():
        raise BadValueError("this should be one line of text.", "Write one value, or `true` for a flag.")
    if "$" in text or text.startswith("~"):
        raise BadValueError("a scheduler expands neither `$` nor `~` here.", "Write the value out in full.")
    return text


DirectiveName = Annotated[
    Line, Matching(r"-{0,2}[A-Za-z][\w.-]*", "an option's name", "Write it like `constraint: a100`.")
]
DirectiveValue = Annotated[
    str | bool, PlainValidator(_directive_value), WrittenAs(str | int | float, either(SCALAR, NULL))
]
Directives = dict[DirectiveName, DirectiveValue]
Word = Annotated[Line, Matching(r"[\w.@+/:-]+", "a plain name", "Write the name as the site gave it to you.")]


Price = Annotated[Number, Field(ge=0, allow_inf_nan=False)]
Version = Annotated[Line, Matching(r"[0-9]{1,9}(\.[0-9]{1,9}){0,3}", "a version", 'Write it like "12.4".')]
Waivers = dict[Line, Line]
RatioRule = Literal["cap", "exact", "charged"]
Feature = Literal["arrays", "notebooks", "ports", "venvs", "own_images", "gpu_servers", "sleeping_jobs"]


class PerGpu(Model):
    cpus: Cpus | None = Field(None, description="CPUs that go with one GPU.")
    memory: Memory | None = Field(None, description="Memory that goes with one GPU.")
    rule: RatioRule = Field(
        "cap", description="`cap` refuses more, `exact` also refuses fewer CPUs, and `charged` only warns."
    )
    memory_rule: Literal["cap", "charged"] | None = Field(None, description="Where memory has another than `rule`.")

    def rule_for(self, key: str) -> RatioRule:
        return (self.memory_rule if key == "memory" else None) or self.rule


class Amounts(Model):
    gpus: Whole | None = Field(None, ge=0, description="GPUs.")
    cpus: Cpus | None = Field(None, description="CPUs.")
    memory: Memory | None = Field(None, description="Memory.")


class WithoutGpus(Model):
    cpus: Cpus | None = Field(None, description="CPUs on each node.")
    memory: Memory | None = Field(None, description="Memory on each node.")


class NodeSize(Model):
    gpus: Whole | None = Field(None, ge=0, description="GPUs in one node; 0 for a CPU queue.")
    gpu_model: Line | None = Field(None, description="Their model.")
    gpu_memory: Memory | None = Field(None, description="The memory of each.")
    cpus: Cpus | None = Field(None, description="CPUs that a job can have on one node.")
    memory: Memory | None = Field(None, description="Memory that a job can have on one node.")
    memory_is_installed: bool = Field(False, description="A job can have less, so all of it is asked for as --mem=0.")


class Discount(Model):
    from_nodes: Whole = Field(ge=1, description="The size that it starts at.")
    factor: Price = Field(description="What the price is multiplied by.")


class Charging(Model):
    """A job pays for its GPUs, or for as many as its CPUs or its memory stand for, whichever is most."""

    unit: Line = Field(description="The site's currency or unit.")
    per_gpu_hour: Price | None = Field(None, description="The price of one GPU for an hour.")
    per_cpu_hour: Price | None = Field(None, description="In a CPU queue, that of one CPU.")
    cpus: Cpus | None = Field(None, description="CPUs that are charged as one GPU.")
    memory: Memory | None = Field(None, description="Memory that is charged as one GPU, or as one CPU.")
    round_up: bool = Field(False, description="Whether those count in whole GPUs.")
    min_time: Duration | None = Field(None, description="The least time that is charged.")
    discount: Discount | None = Field(None, description="For large jobs.")

    @model_validator(mode="after")
    def _one_price(self) -> Self:
        if self.per_gpu_hour is not None and self.per_cpu_hour is not None:
            raise BadValueError("it has two prices.", "Keep `per_gpu_hour` or `per_cpu_hour`.")
        return self


class TimeBySize(Model):
    max_nodes: Whole = Field(ge=1, description="Up to this many nodes.")
    max_time: Duration = Field(description="The longest such job.")


class Queue(Model):
    name: Word | None = Field(None, description="What the scheduler is told, if not its key; `none` for nothing.")
    max_time: Duration | None = Field(None, description="The longest job.")
    min_time: Duration | None = Field(None, description="The shortest job.")
    max_nodes: Whole | None = Field(None, ge=1, description="The most nodes in a job.")
    min_nodes: Whole | None = Field(None, ge=1, description="The fewest.")
    max_gpus: Whole | None = Field(None, ge=0, description="The most GPUs in a job, over all its nodes.")
    by_size: tuple[TimeBySize, ...] = Field((), description="Time limits that depend on the size, smallest first.")
    max_jobs: Whole | None = Field(None, ge=1, description="The most jobs that a user may have submitted.")
    gpus_per_user: Whole | None = Field(None, ge=0, description="Its own, where that differs from the cluster's.")
    node: NodeSize = Field(default_factory=NodeSize, description="The size of its nodes.")
    whole_nodes_from: Whole | None = Field(None, ge=1, description="A job of this many nodes holds them whole.")
    per_gpu: PerGpu | None = Field(None, description="Its ratio, where that differs from the cluster's.")
    memory_per_cpu: Memory | None = Field(
        None, description="What a job gets when it asks for no memory. With `assigns_memory`, all that it can get."
    )
    charging: Charging | None = Field(None, description="Its prices, where they differ from the cluster's.")
    automatic: bool = Field(True, description="Whether it may be chosen for a job that names no queue.")
    directives: Directives = Field({}, description="Directives that make it what it is. A job can't change them.")
    modules: Lines = Field((), description="Modules that its jobs load first.")
    account_suffix: Word | None = Field(None, description="Added to an account that lacks one, such as @v100.")

    def time_limit(self, nodes: int) -> int | None:
        fitting = [step for step in self.by_size if nodes <= step.max_nodes] or self.by_size[-1:]
        return fitting[0].max_time if fitting else self.max_time

    @property
    def most_nodes(self) -> int | None:
        return self.max_nodes or max((step.max_nodes for step in self.by_size), default=None)


class Refusal(Model):
    directive: DirectiveName = Field(description="A directive that the site forbids, or accepts and never satisfies.")
    values: Line = Field("*", description="Which of its values, as a pattern like cuda*.")
    severity: Literal["error", "warning"] = Field("error", description="Mere advice only warns.")
    reason: Text = Field(description="What happens.")
    fix: Text = Field(description="What to write.")


class Lack(Model):
    reason: Text = Field(description="Why it can't work there.")
    fix: Text = Field(description="What to do instead.")


class SchedulerKeys(Model):
    """The keys that the rules read of a cluster that has a scheduler."""

    account: Word | None = Field(None, description="Who pays, unless a job says otherwise.")
    directives: Directives = Field({}, description="Directives that every job needs.")
    needs_account: bool = Field(False, description="Whether a job must name an account.")
    requires: Lines = Field((), description="Directives that every job must have.")
    refuses: tuple[Refusal, ...] = Field((), description="Directives that are forbidden, or are traps.")


class Limits(Model):
    """The part of a cluster that the rules read."""

    per_gpu: PerGpu | None = Field(None, description="CPUs and memory for each GPU: a default and a rule.")
    min_gpus: Whole = Field(0, ge=0, description="The fewest GPUs that a job may ask for.")
    account_form: Line | None = Field(None, description="What an account looks like, as a pattern like project_*.")
    assigns_memory: bool = Field(False, description="The site hands out memory, so scripts ask for none.")
    default_memory: Memory | None = Field(None, description="The little that a job gets if it asks for no memory.")
    queues: dict[Word, Queue] = Field({}, description="Partitions, queues or QOS, by name.")
    node: NodeSize = Field(default_factory=NodeSize, description="The largest node, where there are no queues.")
    gpu_models: Lines = Field((), description="The models that a job can land on, where no queue says.")
    driver: Version | None = Field(None, description="The version of the NVIDIA driver.")
    lacks: dict[Feature, Lack] = Field(
        {}, description="Of arrays, notebooks, ports, venvs, own_images, gpu_servers and sleeping_jobs."
    )
    unmountable: Lines = Field((), description="Folders that can't be mounted, though those below them can.")
    file_quota: Whole | None = Field(
        None, ge=1, description="How many files `dir` may hold. An environment near it warns."
    )
    bare_pod: Amounts | None = Field(None, description="The most that a Pod without a controller may have.")
    limit_margin: Price | None = Field(None, description="How far a pod's limits may exceed its requests, as 0.2.")
    quota: Amounts | None = Field(None, description="The most that the stack may hold at once, as in a namespace.")
    gpus_per_user: Whole | None = Field(None, ge=0, description="The most GPUs that a user may hold at once.")
    charging: Charging | None = Field(None, description="What GPU time costs.")
    budget: Price | None = Field(None, description="The most that one run of each job may cost in all, in that unit.")
    budget_period: Duration | None = Field(
        None,
        description="With this, such as 30d, a submission also counts what the stack's runs have spent in that time.",
    )
    allowed_registries: Lines = Field(
        (), description="Where images may come from, as hosts or as paths like docker.io/pytorch; by default, anywhere."
    )
    required_keys: Annotated[tuple[Literal["time", "idle_timeout"], ...], OneOrMore] = Field(
        (), description="Of `time` for jobs and `idle_timeout` for notebooks."
    )
    default_time: Duration | None = Field(None, description="The `time` of a job that gives none.")
    default_idle_timeout: Duration | None = Field(None, description="The `idle_timeout` of a notebook that gives none.")
    forbidden: Annotated[tuple[Literal["host_mounts", "unguarded_services"], ...], OneOrMore] = Field(
        (), description="Of host_mounts and unguarded_services."
    )
    without_gpus: WithoutGpus | None = Field(None, description="The most for a workload that has no GPU.")
    unconfirmed: Lines = Field(
        (), description="Keys whose facts are second-hand and so only warn, as patterns. `!` takes one back."
    )

    def ratio_in(self, queue: str | None) -> PerGpu | None:
        own = self.queues[queue].per_gpu if queue in self.queues else None
        return own or self.per_gpu

    def queue_or_cluster(self, queue: str | None) -> Queue:
        """A cluster without queues counts as one that has only a node's size."""
        return self.queues.get(queue or "") or Queue.model_construct(node=self.node)

    def is_confirmed(self, key: str) -> bool:
        """`key` is a dotted path, like queues.debug.max_time."""
        marks = [mark for mark in self.unconfirmed if fnmatchcase(f"{key}.", f"{mark.lstrip('!')}.*")]
        return not marks or marks[-1].startswith("!")

"""What a site allows and what it charges."""

from typing import Annotated, Literal

from pydantic import Field, PlainValidator

from gpuyard.spec.base import BadValueError, Line, Model, Number, Whole, matching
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
    Line, matching(r"-{0,2}[A-Za-z][\w.-]*", "an option's name", "Write it like `constraint: a100`.")
]
Directives = dict[DirectiveName, Annotated[str | bool, PlainValidator(_directive_value)]]
Word = Annotated[Line, matching(r"[\w.@+/:-]+", "a plain name", "Write the name as the site gave it to you.")]


class PerGpu(Model):
    cpus: Cpus | None = Field(None, description="CPUs that go with one GPU.")
    memory: Memory | None = Field(None, description="Memory that goes with one GPU.")
    rule: Literal["cap", "exact", "charged"] = Field(
        "cap", description="`cap` refuses more, `exact` also refuses fewer CPUs, and `charged` only warns."
    )


class Node(Model):
    gpus: Whole | None = Field(None, ge=0, description="GPUs in one node; 0 for a CPU queue.")
    gpu_model: Line | None = Field(None, description="Their model.")
    cpus: Cpus | None = Field(None, description="CPUs that a job can have on one node.")
    memory: Memory | None = Field(None, description="Memory that a job can have on one node.")


class Queue(Model):
    max_time: Duration | None = Field(None, description="The longest job.")
    max_nodes: Whole | None = Field(None, ge=1, description="The most nodes in a job.")
    node: Node = Field(default_factory=Node, description="The size of its nodes.")
    per_gpu: PerGpu | None = Field(None, description="Its ratio, where that differs from the cluster's.")
    memory_per_cpu: Memory | None = Field(None, description="What a job gets when it asks for no memory.")
    automatic: bool = Field(True, description="Whether it may be chosen for a job that names no queue.")
    directives: Directives = Field({}, description="Directives that every job in it needs.")


class Charging(Model):
    unit: Line = Field(description="The site's currency or unit.")
    per_gpu_hour: Number = Field(ge=0, allow_inf_nan=False, description="The price of one GPU for an hour.")


class Limits(Model):
    """The part of a cluster that the rules read."""

    per_gpu: PerGpu | None = Field(None, description="CPUs and memory for each GPU: a default and a rule.")
    min_gpus: Whole = Field(0, ge=0, description="The fewest GPUs that a job may ask for.")
    needs_account: bool = Field(False, description="Whether a job must name an account.")
    assigns_memory: bool = Field(False, description="The site hands out memory, so scripts ask for none.")
    default_memory: Memory | None = Field(None, description="The little that a job gets if it asks for no memory.")
    queues: dict[Word, Queue] = Field({}, description="Partitions or queues, by name.")
    charging: Charging | None = Field(None, description="What GPU time costs.")

    def ratio_in(self, queue: str | None) -> PerGpu | None:
        own = self.queues[queue].per_gpu if queue in self.queues else None
        return own or self.per_gpu

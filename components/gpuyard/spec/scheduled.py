"""The keys of a workload that waits in a scheduler's queue."""

from typing import Annotated, Literal, Self, get_args

from pydantic import Field, model_validator

from gpuyard.spec.base import BadValueError, ClusterPath, Line, Lines, LocalPaths, Matching, Model, Text, Whole
from gpuyard.spec.forms import OneOrMore, ShortFor, WrittenAs, any_case, either, text_like
from gpuyard.spec.limits import Directives, Word
from gpuyard.spec.units import Duration, Memory


class Venv(Model):
    pip: Lines = Field((), description="Package names, Git or archive URLs, and options for pip.")
    requirements: LocalPaths = Field((), description="pip requirements files, on this machine.")

    @model_validator(mode="after")
    def _has_something(self) -> Self:
        if not self.pip and not self.requirements:
            raise BadValueError("it has nothing to install.", "Add `pip:` or `requirements:`.")
        return self


MailAddress = Annotated[Line, Matching(r"\w[\w.+-]*(@[\w.-]+)?", "a mail address", "Write it out in full.")]


class Mail(Model):
    to: MailAddress = Field(description="The address.")
    events: Annotated[tuple[Literal["begin", "end", "fail"], ...], OneOrMore, Field(min_length=1)] = Field(
        ("end", "fail"), description="Any of begin, end and fail; by default, the last two."
    )


def _signal_name(name: object) -> str:
    return str(name).upper().removeprefix("SIG")


_SignalName = Literal["USR1", "USR2", "TERM"]
_SIGNALS = list(get_args(_SignalName))
_SIGNAL_SCHEMA = either({"enum": _SIGNALS}, text_like(any_case(f"(sig)?({'|'.join(_SIGNALS).lower()})"), "USR2"))
Signal = Annotated[_SignalName, WrittenAs(_SignalName, _SIGNAL_SCHEMA, parse=_signal_name)]


class Requeue(Model):
    max: Whole = Field(ge=1, le=1000, description="The most restarts.")
    warn_before: Duration = Field(300, description="How many seconds before the time limit the warning comes.")
    signal: Signal = Field("USR2", description="The warning. NCCL has used USR1 itself.")


class Scheduled(Model):
    time: Duration | None = Field(None, description="The time limit; by default, the queue's.")
    queue: Word | None = Field(None, description="By default, the first one that it fits.")
    account: Word | None = Field(None, description="Who pays; by default, the cluster's account.")
    gpu_memory: Memory | None = Field(None, description="The least memory of each GPU.")
    scratch: Memory | None = Field(None, description="Disk on each node, at SCRATCHDIR. It is copied to OUTPUT_DIR.")
    venv: Annotated[Venv, ShortFor("pip")] | None = Field(None, description="Packages on top of the image's.")
    pythonpath: Lines = Field((), description="Folders before the image's PYTHONPATH: on the cluster, or in `code`.")
    modules: Lines = Field((), description="Environment modules, loaded after the cluster's.")
    setup: Text | None = Field(None, description="Shell on the first node, outside the image, before.")
    teardown: Text | None = Field(None, description="The same, after, however the run ended.")
    output: ClusterPath | None = Field(None, description="OUTPUT_DIR; by default, <dir>/results/<name>.")
    mail: Annotated[Mail, ShortFor("to")] | None = Field(None, description="An address. A notebook mails its URL.")
    directives: Directives = Field({}, description="Scheduler options that have no key of their own.")

"""The keys of a workload that waits in a scheduler's queue."""

from typing import Annotated, Literal, Self, get_args

from pydantic import Field, model_validator

from gpuyard.spec.base import BadValueError, ClusterPath, Line, Lines, Matching, Model, Text, Whole
from gpuyard.spec.environments import Conda, Venv
from gpuyard.spec.forms import OneOrMore, ShortFor, WrittenAs, any_case, either, text_like
from gpuyard.spec.limits import Directives, Word
from gpuyard.spec.units import Duration, Memory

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
    venv: Annotated[Venv, ShortFor("pip")] | None = Field(
        None, description="A virtualenv; with an image, on top of its packages."
    )
    conda: Annotated[Conda, ShortFor("file")] | None = Field(None, description="A conda environment.")
    pythonpath: Lines = Field((), description="Folders before the image's PYTHONPATH: on the cluster, or in `code`.")
    modules: Lines = Field((), description="Environment modules, loaded after the cluster's.")
    clean_env: bool = Field(
        False, description="Keep out the variables that login files set, unless the job names them."
    )
    setup: Text | None = Field(None, description="Shell on the first node, outside the image, before.")
    teardown: Text | None = Field(None, description="The same, after, however the run ended.")
    output: ClusterPath | None = Field(None, description="OUTPUT_DIR; by default, <dir>/results/<name>.")
    mail: Annotated[Mail, ShortFor("to")] | None = Field(None, description="An address. A notebook mails its URL.")
    directives: Directives = Field({}, description="Scheduler options that have no key of their own.")

    @model_validator(mode="after")
    def _one_environment(self) -> Self:
        if self.venv and self.conda:
            fix = "Keep one of the two. An environment.yml can list packages under `pip:`."
            raise BadValueError("it has both `venv` and `conda`.", fix, key="conda")
        return self

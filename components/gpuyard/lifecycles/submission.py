"""`submit: on-change`: one run for each new version of a job."""

from collections.abc import Mapping
from typing import Any, TypeVar

from gpuyard.interfaces.backend import backend_of
from gpuyard.interfaces.lifecycle import Lifecycle
from gpuyard.provider.schema import RunInputs, RunState, Versioned

In = TypeVar("In", bound=Versioned)


class Submission(Lifecycle[In, RunState]):
    """Deleting this resource cancels nothing, since a run is the user's."""

    def announce(self, values: Mapping[str, Any]) -> None:
        self.call.warn(f"`up` will submit `{values['job']}`, which spends allocation.")

    def update(self, inputs: In, old: In, state: RunState) -> RunState:
        return self.create(inputs.after_change_from(old))


class Run(Submission[RunInputs]):
    """This is the run of a job whose script is in the stack's folder."""

    inputs = RunInputs

    def create(self, inputs: RunInputs) -> RunState:
        return RunState(run=backend_of(str(self.connection.settings.kind)).submit_once(self.connection, inputs))

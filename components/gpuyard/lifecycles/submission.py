"""`submit: on-change`: one run for each new version of a job."""

from collections.abc import Mapping
from typing import Any

from gpuyard.interfaces.backend import backend_of
from gpuyard.interfaces.lifecycle import In, Lifecycle
from gpuyard.provider.schema import RunInputs, RunState


class Submission(Lifecycle[In, RunState]):
    """Deleting it cancels nothing: a run is the user's."""

    def announce(self, values: Mapping[str, Any]) -> None:
        self.call.warn(f"`up` will submit `{values['job']}`, which spends allocation.")


class Run(Submission[RunInputs]):
    """This is the run of a job whose script is in the stack's folder."""

    inputs = RunInputs

    def create(self, inputs: RunInputs) -> RunState:
        return RunState(run=backend_of(str(self.connection.settings.kind)).submit_once(self.connection, inputs))

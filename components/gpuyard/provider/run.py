"""`submit: on-change`: one run for each new version of a job."""

from collections.abc import Mapping
from typing import Any

from gpuyard.backends.batch.runs import Runs
from gpuyard.provider.lifecycle import Lifecycle
from gpuyard.provider.schema import RunInputs, RunState


class Run(Lifecycle[RunInputs, RunState]):
    """Deleting it cancels nothing: a run is the user's."""

    inputs, state = RunInputs, RunState

    def announce(self, values: Mapping[str, Any]) -> None:
        self.call.warn(f"`up` will submit `{values['job']}`, which spends allocation.")

    def create(self, inputs: RunInputs) -> RunState:
        return RunState(run=Runs(self.cluster.queue(inputs.folder)).submit(inputs.job, inputs.after, inputs.version))

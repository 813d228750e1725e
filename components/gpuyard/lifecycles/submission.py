"""`submit: on-change`: one run for each new version of a job."""

from collections.abc import Mapping
from typing import Any

from gpuyard.interfaces.lifecycle import In, Lifecycle
from gpuyard.provider.schema import RunState


class Submission(Lifecycle[In, RunState]):
    """Deleting it cancels nothing: a run is the user's."""

    def announce(self, values: Mapping[str, Any]) -> None:
        self.call.warn(f"`up` will submit `{values['job']}`, which spends allocation.")

"""`submit: on-change`: one run for each new version of a job."""

from collections.abc import Mapping
from typing import Any

from gpuyard.backends.batch.runs import Runs
from gpuyard.backends.podman import runs as podman
from gpuyard.backends.podman.hosts import Hosts
from gpuyard.provider.lifecycle import Lifecycle
from gpuyard.provider.schema import RunInputs, RunState
from gpuyard.spec.cluster import Cluster


class Run(Lifecycle[RunInputs, RunState]):
    """Deleting it cancels nothing: a run is the user's."""

    inputs, state = RunInputs, RunState

    def announce(self, values: Mapping[str, Any]) -> None:
        self.call.warn(f"`up` will submit `{values['job']}`, which spends allocation.")

    def create(self, inputs: RunInputs) -> RunState:
        if self.cluster.settings.podman:
            hosts = Hosts(Cluster.model_validate(self.cluster.settings.podman))
            machines = [hosts[name] for name in inputs.hosts]
            return RunState(
                run=podman.Runs(hosts).submit(
                    inputs.job, machines, inputs.after | {inputs.job: inputs.key}, inputs.version
                )
            )
        runs = Runs(self.cluster.queue(inputs.folder))
        return RunState(run=runs.submit_once(inputs.job, inputs.key, inputs.after, inputs.version))

"""`submit: on-change`, under a scheduler or on Podman hosts."""

from gpuyard.backends.batch.runs import Runs
from gpuyard.backends.hosts import runs as podman
from gpuyard.backends.hosts.hosts import Hosts
from gpuyard.lifecycles.submission import Submission
from gpuyard.provider.schema import RunInputs, RunState
from gpuyard.spec.cluster import Cluster


class Run(Submission[RunInputs]):
    inputs, state = RunInputs, RunState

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

"""The two resources that stand before and after a cluster's objects, which pulumi-kubernetes makes."""

import os

from gpuyard.backends.kubernetes import names, ownership, rollout
from gpuyard.findings import GpuyardError
from gpuyard.provider.lifecycle import Lifecycle
from gpuyard.provider.schema import ApiServerInputs, ApiServerState, RolloutInputs, State

MOVED_VARIABLE = "GPUYARD_NEW_API_SERVER"


class ApiServer(Lifecycle[ApiServerInputs, ApiServerState]):
    """Remembers the API server, since the same context can lead elsewhere in another kubeconfig."""

    inputs, state = ApiServerInputs, ApiServerState

    def create(self, inputs: ApiServerInputs) -> ApiServerState:
        return ApiServerState(address=self.cluster.kubectl().server())

    def read(self, inputs: ApiServerInputs, state: ApiServerState) -> tuple[ApiServerInputs, ApiServerState]:
        self.confirm(state)
        return inputs, self.create(inputs)

    def confirm(self, state: ApiServerState) -> None:
        now = self.cluster.kubectl().server()
        if now not in (state.address, os.environ.get(MOVED_VARIABLE)):
            cause = f"This stack's objects are on the API server {state.address}, but your kubeconfig leads to {now}."
            fix = f"Switch KUBECONFIG or the context. If the cluster has moved, run once with {MOVED_VARIABLE}={now}."
            raise GpuyardError(cause, fix)


class Rollout(Lifecycle[RolloutInputs, State]):
    """Made after a workload's objects, it waits for the pod. Deleted before them, it guards them."""

    inputs, state = RolloutInputs, State

    def create(self, inputs: RolloutInputs) -> State:
        kubectl = self.cluster.kubectl(inputs.namespace)
        rollout.wait(kubectl, inputs.deployment, inputs.timeout_s, inputs.retired, self.call.progress)
        return State()

    def update(self, inputs: RolloutInputs, old: RolloutInputs, state: State) -> State:
        self._refuse_foreign(old, [address for address in old.objects if address not in inputs.objects])
        return self.create(inputs)

    def read(self, inputs: RolloutInputs, state: State) -> tuple[RolloutInputs, State]:
        seen = rollout.observe(self.cluster.kubectl(inputs.namespace), inputs.deployment)
        actual = {"ready": seen.is_ready, "generation": seen.generation} if seen else {"ready": False}
        return inputs.model_copy(update=actual), state

    def delete(self, inputs: RolloutInputs, state: State) -> None:
        self._refuse_foreign(inputs, inputs.objects)

    def _refuse_foreign(self, inputs: RolloutInputs, addresses: list[str]) -> None:
        found = ownership.existing(self.cluster.kubectl(inputs.namespace), addresses)
        if strangers := ownership.foreign(found, inputs.stack_label):
            kinds = ",".join(sorted({address.partition("/")[0] for address in inputs.objects}))
            ours = f"{names.STACK_LABEL}={inputs.stack_label},{names.INSTANCE_LABEL}={inputs.deployment}"
            fix = (
                f"Ask its owner to move it. Or remove only what is yours, with `kubectl -n {inputs.namespace} delete "
                f"{kinds} -l {ours}`, and forget the workload with `pulumi state delete --target-dependents URN`."
            )
            raise GpuyardError(f"Nothing of `{inputs.deployment}` was deleted: {ownership.describe(strangers)}.", fix)

"""The resources that stand before and after a cluster's objects, which pulumi-kubernetes makes."""

import os
from pathlib import Path

from gpuyard.backends.kubernetes import names, ownership, rollout
from gpuyard.backends.kubernetes.claim import Claim
from gpuyard.backends.kubernetes.kubectl import Kubectl, selector_text
from gpuyard.backends.kubernetes.namespace_lifecycle import NamespaceLifecycle
from gpuyard.backends.kubernetes.run_state import runs_in
from gpuyard.backends.kubernetes.runs import Runs
from gpuyard.execution.declaration import Declaration
from gpuyard.execution.launch import Launch
from gpuyard.findings import GpuyardError, counted
from gpuyard.lifecycles.submission import Submission
from gpuyard.provider.schema import (
    ApiServerInputs,
    ApiServerState,
    GuardInputs,
    KubernetesRunInputs,
    RolloutInputs,
    RunState,
    State,
)

MOVED_VARIABLE = "GPUYARD_NEW_API_SERVER"


class ApiServer(NamespaceLifecycle[ApiServerInputs, ApiServerState]):
    """This remembers the API server, since the same context can lead elsewhere in another kubeconfig.

    It comes before all objects and goes after them, so it also holds the stack's claim to its label.
    """

    inputs = ApiServerInputs

    def create(self, inputs: ApiServerInputs) -> ApiServerState:
        self._claim(inputs).take(None)
        return self._state(inputs)

    def update(self, inputs: ApiServerInputs, old: ApiServerInputs, state: ApiServerState) -> ApiServerState:
        self._claim(inputs).take(state.claimed_as)
        return self._state(inputs)

    def preview(self, inputs: ApiServerInputs, state: ApiServerState | None) -> None:
        self._claim(inputs).confirm(state.claimed_as if state else None)

    def read(self, inputs: ApiServerInputs, state: ApiServerState) -> tuple[ApiServerInputs, ApiServerState]:
        self.confirm(state)
        return inputs.model_copy(update={"claimed": self._claim(inputs).confirm(state.claimed_as)}), self._state(inputs)

    def delete(self, inputs: ApiServerInputs, state: ApiServerState) -> None:
        leftovers = self.leftovers(inputs)
        leftovers.remove(leftovers.unused().free)
        ours = selector_text({names.STACK_LABEL: inputs.stack_label})
        for run in (each.verdict() for each in runs_in(self.kubectl(inputs).get("jobs,pods", ours))):
            if run.is_live:
                held = f", with {counted(run.gpus, 'GPU')}" if run.gpus else ""
                self.call.warn(
                    f"{run.name}@{run.id} is still {run.state}{held}. `gpuyard cancel {run.name}@{run.id}` ends it."
                )
        self._claim(inputs).release()

    def _claim(self, inputs: ApiServerInputs) -> Claim:
        return Claim(self.kubectl(inputs), inputs.stack_label, inputs.fingerprint)

    def _state(self, inputs: ApiServerInputs) -> ApiServerState:
        return ApiServerState(address=Kubectl(self.connection.settings.context).server(), claimed_as=inputs.fingerprint)

    def confirm(self, state: ApiServerState) -> None:
        now = Kubectl(self.connection.settings.context).server()
        if now not in (state.address, os.environ.get(MOVED_VARIABLE)):
            cause = f"This stack's objects are on the API server {state.address}, but your kubeconfig leads to {now}."
            fix = f"Switch KUBECONFIG or the context. If the cluster has moved, run once with {MOVED_VARIABLE}={now}."
            raise GpuyardError(cause, fix)


class Rollout(NamespaceLifecycle[RolloutInputs, State]):
    """This is made after a workload's objects, and waits for the pod. It is deleted first, and checks their owner."""

    inputs = RolloutInputs

    def create(self, inputs: RolloutInputs) -> State:
        rollout.wait(self.kubectl(inputs), inputs.deployment, inputs.timeout_s, inputs.retired, self.call.progress)
        return State()

    def update(self, inputs: RolloutInputs, old: RolloutInputs, state: State) -> State:
        _refuse_foreign(self.kubectl(old), old, old.deployment, staying=inputs.objects)
        return self.create(inputs)

    def read(self, inputs: RolloutInputs, state: State) -> tuple[RolloutInputs, State]:
        seen = rollout.observe(self.kubectl(inputs), inputs.deployment)
        actual = {"ready": seen.is_ready, "generation": seen.generation} if seen else {"ready": False}
        return inputs.model_copy(update=actual), state

    def delete(self, inputs: RolloutInputs, state: State) -> None:
        _refuse_foreign(self.kubectl(inputs), inputs, inputs.deployment, staying=[])


class Guard(NamespaceLifecycle[GuardInputs, State]):
    """This is deleted before a job's objects. It checks their owner, and removes those that no run needs."""

    inputs = GuardInputs

    def create(self, inputs: GuardInputs) -> State:
        return State()

    def update(self, inputs: GuardInputs, old: GuardInputs, state: State) -> State:
        _refuse_foreign(self.kubectl(old), old, old.instance, staying=inputs.objects)
        return state

    def delete(self, inputs: GuardInputs, state: State) -> None:
        _refuse_foreign(self.kubectl(inputs), inputs, inputs.instance, staying=[])
        if all(address.startswith("cronjob") for address in inputs.objects):
            return
        leftovers = self.leftovers(inputs)
        unused = leftovers.unused(going=inputs.instance)
        leftovers.remove([address for address in unused.free if address in inputs.objects])
        if held := [address for address in unused.held if address in inputs.objects]:
            self.call.warn(f"A live run keeps {', '.join(held)}. A later `up` or `gpuyard clean` removes what is left.")


class Run(Submission[KubernetesRunInputs], NamespaceLifecycle[KubernetesRunInputs, RunState]):
    inputs = KubernetesRunInputs

    def create(self, inputs: KubernetesRunInputs) -> RunState:
        for cron_job in self.kubectl(inputs).get(f"cronjob/{inputs.cron_job}"):
            made = Declaration.read(inputs.declaration)
            assert made
            launch = Launch(made.with_commit(Path.cwd()), token=inputs.version)
            return RunState(
                run=Runs(self.kubectl(inputs), inputs.stack_label).submit(
                    cron_job, launch, inputs.ceilings, inputs.versions
                )
            )
        raise GpuyardError(f"The CronJob `{inputs.cron_job}` is gone.", "Run `pulumi up` again, with its refresh.")


def _refuse_foreign(kubectl: Kubectl, inputs: RolloutInputs | GuardInputs, name: str, staying: list[str]) -> None:
    going = [address for address in inputs.objects if address not in staying]
    if strangers := ownership.foreign(ownership.existing(kubectl, going), inputs.stack_label):
        kinds = ",".join(sorted({address.partition("/")[0] for address in inputs.objects}))
        ours = f"{names.STACK_LABEL}={inputs.stack_label},{names.INSTANCE_LABEL}={name}"
        fix = (
            f"Ask its owner to move it. Or remove only what is yours, with `kubectl -n {inputs.namespace} delete "
            f"{kinds} -l {ours}`, and forget the workload with `pulumi state delete --target-dependents URN`."
        )
        raise GpuyardError(f"Nothing of `{name}` was deleted: {ownership.describe(strangers)}.", fix)

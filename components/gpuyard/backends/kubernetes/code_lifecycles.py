"""Code in ConfigMaps. It goes from the folder to the cluster, so the state holds only its name."""

from pathlib import Path

from gpuyard.backends.kubernetes import code
from gpuyard.backends.kubernetes.code_store import CodeStore
from gpuyard.backends.kubernetes.kubectl import Kubectl
from gpuyard.backends.kubernetes.leftovers import Leftovers
from gpuyard.interfaces.lifecycle import Lifecycle
from gpuyard.plan.build_inputs import local_path
from gpuyard.provider.schema import CodeMapInputs, CodeTidyInputs, State
from gpuyard.storage.connection import Connection


def _store(connection: Connection, inputs: CodeMapInputs) -> CodeStore:
    return CodeStore(Kubectl(connection.settings.context, inputs.namespace), inputs.stack_label)


def _leftovers(connection: Connection, inputs: CodeMapInputs | CodeTidyInputs) -> Leftovers:
    return Leftovers(Kubectl(connection.settings.context, inputs.namespace), inputs.stack_label)


class Code(Lifecycle[CodeMapInputs, State]):
    """A new version is made beside the old one. The ConfigMap is immutable, so only its absence is drift."""

    inputs = CodeMapInputs

    def create(self, inputs: CodeMapInputs) -> State:
        root = Path.cwd()
        _store(self.connection, inputs).put(
            inputs.name, code.pack(local_path(root, inputs.source), root, inputs.version)
        )
        return State()

    def read(self, inputs: CodeMapInputs, state: State) -> tuple[CodeMapInputs, State]:
        return inputs.model_copy(update={"present": _store(self.connection, inputs).has(inputs.name)}), state

    def delete(self, inputs: CodeMapInputs, state: State) -> None:
        store = _leftovers(self.connection, inputs)
        store.remove([address for address in store.unused().free if address.startswith("configmap/")])


class Tidy(Lifecycle[CodeTidyInputs, State]):
    """Comes after a cluster's workloads, and removes what none of them and no live run uses."""

    inputs = CodeTidyInputs

    def create(self, inputs: CodeTidyInputs) -> State:
        store = _leftovers(self.connection, inputs)
        store.remove(store.unused(inputs.keep).free)
        return State()

    def read(self, inputs: CodeTidyInputs, state: State) -> tuple[CodeTidyInputs, State]:
        return inputs.model_copy(
            update={"tidy": not _leftovers(self.connection, inputs).unused(inputs.keep).free}
        ), state

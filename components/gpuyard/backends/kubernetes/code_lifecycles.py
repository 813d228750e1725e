"""Code in ConfigMaps. It goes from the folder to the cluster, so the state holds only its name."""

from pathlib import Path

from gpuyard.backends.kubernetes import code, ownership
from gpuyard.backends.kubernetes.code_store import CodeStore
from gpuyard.backends.kubernetes.kubectl import AlreadyExistsError
from gpuyard.backends.kubernetes.namespace_lifecycle import NamespaceLifecycle
from gpuyard.backends.kubernetes.runs import Runs
from gpuyard.plan.build_inputs import local_path
from gpuyard.provider.schema import CodeMapInputs, CodeTidyInputs, State


class Code(NamespaceLifecycle[CodeMapInputs, State]):
    """A new version is made beside the old one. The ConfigMap is immutable, so only its absence is drift."""

    inputs = CodeMapInputs

    def create(self, inputs: CodeMapInputs) -> State:
        root = Path.cwd()
        tree = code.tree_of(local_path(root, inputs.source), root, inputs.version)
        try:
            CodeStore(Runs(self.kubectl(inputs), inputs.stack_label), inputs.volume).put(
                inputs.name, tree, self.call.progress
            )
        except AlreadyExistsError:
            self._confirm(inputs)
        return State()

    def read(self, inputs: CodeMapInputs, state: State) -> tuple[CodeMapInputs, State]:
        return inputs.model_copy(update={"present": self._confirm(inputs)}), state

    def _confirm(self, inputs: CodeMapInputs) -> bool:
        """Returns whether the ConfigMap exists, and raises if it isn't this stack's."""
        found = self.kubectl(inputs).get(f"configmap/{inputs.name}")
        ownership.refuse_foreign(found, inputs.stack_label, "The code can't be stored", "Have it removed.")
        return bool(found)

    def delete(self, inputs: CodeMapInputs, state: State) -> None:
        leftovers = self.leftovers(inputs)
        leftovers.remove([address for address in leftovers.unused().free if address.startswith("configmap/")])


class Tidy(NamespaceLifecycle[CodeTidyInputs, State]):
    """This comes after a cluster's workloads, and removes what none of them and no live run uses."""

    inputs = CodeTidyInputs

    def create(self, inputs: CodeTidyInputs) -> State:
        leftovers = self.leftovers(inputs)
        leftovers.remove(leftovers.unused(inputs.keep).free)
        return State()

    def read(self, inputs: CodeTidyInputs, state: State) -> tuple[CodeTidyInputs, State]:
        unused = self.leftovers(inputs).unused(inputs.keep)
        return inputs.model_copy(update={"tidy": not unused.free}), state

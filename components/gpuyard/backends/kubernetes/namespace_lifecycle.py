"""What the lifecycles of the resources in a namespace have in common."""

from typing import TypeVar

from gpuyard.backends.kubernetes.kubectl import Kubectl
from gpuyard.backends.kubernetes.leftovers import Leftovers
from gpuyard.interfaces.lifecycle import Lifecycle, Out
from gpuyard.provider.schema import NamespaceInputs

In = TypeVar("In", bound=NamespaceInputs)


class NamespaceLifecycle(Lifecycle[In, Out]):
    def kubectl(self, inputs: In) -> Kubectl:
        return Kubectl(self.connection.settings.context, inputs.namespace)

    def leftovers(self, inputs: In) -> Leftovers:
        return Leftovers(self.kubectl(inputs), inputs.stack_label)

"""Data in a volume on Kubernetes."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from gpuyard.backends.kubernetes import data_pods
from gpuyard.backends.kubernetes.kubectl import Kubectl
from gpuyard.backends.kubernetes.runs import Runs
from gpuyard.findings import GpuyardError
from gpuyard.lifecycles.data import DataLifecycle
from gpuyard.provider.schema import DataState, KubernetesDataInputs
from gpuyard.storage.data.contents import Contents
from gpuyard.storage.data.store import Store
from gpuyard.storage.data.transfer import size_from_here


class DataInAVolume(DataLifecycle[KubernetesDataInputs]):
    inputs = KubernetesDataInputs

    def _kubectl(self, inputs: KubernetesDataInputs) -> Kubectl:
        return Kubectl(self.connection.settings.context, inputs.namespace)

    @contextmanager
    def store(self, inputs: KubernetesDataInputs) -> Iterator[Store]:
        with data_pods.reached(Runs(self._kubectl(inputs), inputs.stack_label), inputs.pod) as transport:
            yield data_pods.store_in(transport, inputs.store, inputs.path.rpartition("/")[0])

    def estimate(self, inputs: KubernetesDataInputs, wanted: Contents) -> tuple[int, int | None, int | None]:
        """Before the first `up` there is no volume for a pod to look at."""
        room = inputs.claim_mib and inputs.claim_mib << 20
        if inputs.pod and data_pods.noted_versions(self._kubectl(inputs), inputs.claim, inputs.stack_label):
            with suppress(GpuyardError):
                files, size, free = super().estimate(inputs, wanted)
                return files, size, min(free or 0, room or free or 0)
        return len(wanted.files), size_from_here(wanted), room

    def create(self, inputs: KubernetesDataInputs, first_version: str = "") -> DataState:
        made = super().create(inputs, first_version)
        notes = {inputs.path[-12:]: made.version, "pod": json.dumps(inputs.pod)}
        data_pods.note(self._kubectl(inputs), inputs.claim, inputs.stack_label, notes)
        place = made.place.removeprefix(data_pods.MOUNTED_AT)
        return made.model_copy(update={"place": f"{place} of the claim {inputs.claim}"})

    def is_intact(self, inputs: KubernetesDataInputs) -> bool:
        if inputs.path[-12:] not in data_pods.noted_versions(self._kubectl(inputs), inputs.claim, inputs.stack_label):
            return False
        try:
            return super().is_intact(inputs)
        except GpuyardError as error:
            # A preview may have only the right to read, and a full quota leaves no room for a pod.
            self.call.warn(f"The files of data `{inputs.name}` were not looked at. {error.cause}")
            return True

"""What the resource of a data set does, on any kind of cluster."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import Any, TypeVar

from pydantic import ValidationError

from gpuyard.findings import InputError, Location, Origin, counted
from gpuyard.interfaces.lifecycle import Lifecycle
from gpuyard.provider.schema import DataInputs, DataSource, DataState, KubernetesDataInputs
from gpuyard.spec.data import DataSpec
from gpuyard.storage.data import contents
from gpuyard.storage.data.agent.downloads import DataError, OfflineError
from gpuyard.storage.data.contents import Contents
from gpuyard.storage.data.store import Store, in_words
from gpuyard.storage.data.transfer import Transfer

In = TypeVar("In", DataInputs, KubernetesDataInputs)


@contextmanager
def at_its_line(name: str, source: str, line: Mapping[str, Any]) -> Iterator[None]:
    origin, subject = Origin({(): Location(**line)}), f"data `{name}`, from {source}"
    try:
        yield
    except DataError as error:
        raise InputError(origin.error("data", f"{subject}: {error.args[0]}.", error.args[1])) from None
    except OfflineError as error:
        fix = "Check its address and your network, and run it again. What has arrived is kept."
        raise InputError(origin.error("data", f"{subject}: it can't be downloaded: {error}.", fix)) from None


def _spec(inputs: DataSource) -> DataSpec:
    return DataSpec.model_validate({key: value for key, value in inputs.keys.items() if key != "query"})


def _contents(inputs: DataSource, first_version: str = "") -> Contents:
    spec = _spec(inputs)
    if spec.huggingface:
        return contents.of_the_hub(spec, inputs.commit, inputs.secrets.get("token", ""))
    if spec.url:
        checksum = inputs.expected or first_version
        return contents.of_a_url(spec, inputs.keys["query"], inputs.secrets, checksum, inputs.max_unpacked)
    return contents.of_a_folder(spec, inputs.expected)


class DataLifecycle(Lifecycle[In, DataState]):
    @abstractmethod
    def store(self, inputs: In) -> AbstractContextManager[Store]: ...

    def estimate(self, inputs: In, wanted: Contents) -> tuple[int, int | None, int | None]:
        """Returns the files and the bytes that would travel, and the room that there is."""
        with self.store(inputs) as store:
            return Transfer(store, wanted, self.call.progress).estimate()

    def announce(self, values: Mapping[str, Any]) -> None:
        with suppress(ValidationError):
            inputs = self.inputs(**values)
            if (spec := _spec(inputs)).huggingface and not inputs.commit:
                return
            with at_its_line(inputs.name, spec.source, inputs.line):
                files, size, free = self.estimate(inputs, _contents(inputs))
            amount = f"{counted(files, 'file')} of {'an unknown size' if size is None else in_words(size)}"
            self.call.inform(f"From {spec.source}, {amount} would travel." if files else "It is there already.")
            if size and free is not None and size > free:
                self.call.warn(f"data `{inputs.name}` won't fit: there is room for {in_words(free)}.")

    def create(self, inputs: In, first_version: str = "") -> DataState:
        with at_its_line(inputs.name, _spec(inputs).source, inputs.line):
            wanted = _contents(inputs, first_version)
            with self.store(inputs) as store:
                made = Transfer(store, wanted, self.call.progress).complete(inputs.path.rpartition("/")[2])
        return DataState(**made)

    def update(self, inputs: In, old: In, state: DataState) -> DataState:
        """After a purge, a download that has no `sha256` must come back as it first was."""
        return self.create(inputs, state.version if old.path == inputs.path else "")

    def is_intact(self, inputs: In) -> bool:
        with self.store(inputs) as store:
            found = store.conditions([inputs.path]).get(inputs.path)
        return bool(found and not found.lacking)

    def read(self, inputs: In, state: DataState) -> tuple[In, DataState]:
        return inputs.model_copy(update={"intact": self.is_intact(inputs)}), state

    def delete(self, inputs: In, state: DataState) -> None:
        size = in_words(state.size)
        self.call.warn(
            f"data `{inputs.name}` stays in {state.place} ({size}). `gpuyard clean` removes it once nothing uses it."
        )

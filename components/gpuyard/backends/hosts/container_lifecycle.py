"""A server's container on a Podman host. One that was stopped on purpose stays stopped."""

import secrets
from collections.abc import Mapping, Sequence
from typing import Any

from gpuyard import shell
from gpuyard.backends.hosts import container, persistence
from gpuyard.backends.hosts.container_status import read_status
from gpuyard.execution import layout
from gpuyard.findings import GpuyardError
from gpuyard.interfaces.lifecycle import Lifecycle
from gpuyard.provider.schema import ContainerInputs, FileState
from gpuyard.storage.place import Place


class ContainerLifecycle(Lifecycle[ContainerInputs, FileState]):
    inputs = ContainerInputs

    def _on_host(self, inputs: ContainerInputs) -> container.Container:
        place = self.connection.place(inputs.folder)
        return container.Container(place, inputs.workload, inputs.name, inputs.stack, inputs.fingerprint)

    def _as_first_seen(self, found: container.Container, declared: Sequence[str]) -> container.Condition:
        """Pulumi asks before it changes anything, so one question does for all of the host's containers."""
        names = sorted({found.name, *declared})
        question = ("containers", found.place.folder, *names)
        return found.condition(self.connection.storage.once(question, lambda: read_status(found.place, names)))[0]

    def announce(self, values: Mapping[str, Any]) -> None:
        """Refuses someone else's container already in a preview, which knows the name but maybe not the version."""
        place = self.connection.place(str(values["folder"]))
        found = container.Container(place, *(str(values[key]) for key in ("workload", "name", "stack", "fingerprint")))
        if self._as_first_seen(found, values.get("declared", ())) == "foreign":
            raise found.foreign()

    def read(self, inputs: ContainerInputs, state: FileState) -> tuple[ContainerInputs, FileState]:
        condition = self._as_first_seen(self._on_host(inputs), inputs.declared)
        return inputs.model_copy(
            update={"condition": "running" if condition in container.ON_PURPOSE else condition}
        ), state

    def create(self, inputs: ContainerInputs) -> FileState:
        state = FileState(instance=secrets.token_hex(8))
        try:
            return self.update(inputs, inputs, state)
        except GpuyardError:
            # The stack would not know of it, and it would hold its GPUs.
            self.delete(inputs, state)
            raise

    def update(self, inputs: ContainerInputs, old: ContainerInputs, state: FileState) -> FileState:
        found, inputs = self._on_host(inputs), inputs.after_change_from(old)
        versions = [f"{version} {inputs.secrets_version}".strip() for version in inputs.versions]
        if (condition := found.condition()[0]) == "foreign":
            raise found.foreign()
        claim = (
            f"mkdir -p {found.live} && cd {found.live} && chmod 700 . && echo {state.instance} >owner && cat version"
        )
        is_current = found.place.ask(claim).text.strip() in versions
        if condition not in container.ON_PURPOSE:
            if condition != "running" or not is_current:
                self._make_room(inputs, found.place)
                found.do("start")
            found.wait(container.Probe(**inputs.probe), inputs.timeout_s, self.call.progress)
        found.place.ask(f"echo {versions[0]} >{found.live}/version")
        script = f"{inputs.folder}/{layout.script(inputs.workload)}"
        if failure := persistence.start_at_boot(found.place, inputs.name, script):
            self.call.warn(f"{inputs.name} won't return after a reboot of {inputs.host}: {failure}")
        return state

    def _make_room(self, inputs: ContainerInputs, place: Place) -> None:
        ours = [f"--filter=label=gpuyard.stack={inputs.stack}", f"--filter=label=gpuyard.server={inputs.folder}"]
        running = place.ask(shell.join(["podman", "ps", *ours, "--format={{.Names}}"])).text.split()
        if retired := [name for name in running if name not in inputs.declared]:
            place.ask(shell.join(["podman", "stop", *retired]))

    def delete(self, inputs: ContainerInputs, state: FileState) -> None:
        """Leaves the container if another resource has taken it over, as after a rename of its cluster or host."""
        found = self._on_host(inputs)
        if found.place.ask(f"cat {found.live}/owner").text.strip() not in ("", state.instance):
            return
        remove = "" if found.condition()[0] == "foreign" else f"podman rm --force --ignore {inputs.name} || exit"
        # After a change of `dir`, the container and the unit of this name are those of the new folder.
        remove = "" if found.other_folder() else f"{remove}\n{persistence.forget(inputs.name)}"
        if (result := found.place.ask(f"{remove}\nrm -rf {found.live}")).status:
            raise GpuyardError(f"{inputs.name} on {inputs.host} can't be removed: {result.tail(2)}", "Try again.")

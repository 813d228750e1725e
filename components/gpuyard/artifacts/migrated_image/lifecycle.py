"""An image for podman-hpc: made in a login node's own store, then migrated to the one that compute nodes see."""

import json
from uuid import uuid4

from gpuyard import shell
from gpuyard.artifacts.host_image.lifecycle import put_in_store
from gpuyard.artifacts.image_builder import Engine
from gpuyard.artifacts.migrated_image.artifact import LIST_IMAGES, RUNSCRIPT, image_name, is_migrated
from gpuyard.backends.batch.cluster import BatchCluster
from gpuyard.findings import GpuyardError
from gpuyard.lifecycles.artifact import ArtifactLifecycle
from gpuyard.provider.schema import MigratedImageInputs, State
from gpuyard.storage.build_folder import BuildFolder, explaining_failure, new_build_folder

# podman-hpc rewrites the shared store's index without a lock. All of one `up` goes through one login node.
_ONE_AT_A_TIME = 'flock -o "/tmp/gpuyard-podman-hpc-$(id -u).lock" "$GPUYARD_RUNTIME"'
_BASE_SUFFIX = "-unsealed"


class MigratedImageLifecycle(ArtifactLifecycle[MigratedImageInputs, State]):
    """The artifact's path holds a script that removes the image, since removing it needs the cluster's modules."""

    inputs = MigratedImageInputs

    @property
    def _engine(self) -> Engine:
        # Without a range of user ids, no image that has a file of another user could be unpacked.
        lenient = ("--storage-opt=ignore_chown_errors=true",)
        return Engine('"$GPUYARD_RUNTIME"', "\n".join(self.connection.keys(BatchCluster).runtime_preamble()), lenient)

    def is_intact(self, inputs: MigratedImageInputs, state: State) -> bool:
        migrated = self.connection.storage.once(("migrated images",), lambda: self._migrated(inputs))
        return image_name(inputs.path) in migrated and bool(self.condition(inputs))

    def _migrated(self, inputs: MigratedImageInputs) -> set[str]:
        if (result := self.connection.transport.run(f"{self._engine.preamble}\n{LIST_IMAGES}", login=True)).status:
            cause = f"podman-hpc on {inputs.host} does not answer: {result.tail(2)}"
            raise GpuyardError(cause, "Check the cluster's `runtime` and `modules`.")
        return {line.removeprefix("true ") for line in result.text.splitlines() if line.startswith("true ")}

    def create(self, inputs: MigratedImageInputs) -> State:
        self.claim(inputs)
        name = image_name(inputs.path)
        self._write_remover(inputs, name)
        if name in self._migrated(inputs):
            return State()
        put_in_store(self.call, inputs, base := name + _BASE_SUFFIX, self._engine)
        with new_build_folder(self.connection.transport, self.call) as build:
            fix = "Check your quota in $SCRATCH, and the room in that node's /tmp."
            with explaining_failure(f"podman-hpc on {inputs.host} can't migrate the image:", fix):
                self._add_runscript(build, base, name)
                self.call.progress("migrating")
                # `migrate` exits with 0 when it fails.
                build.run(f"{self._engine.preamble}\n{_ONE_AT_A_TIME} migrate {name} && {is_migrated(name)}")
            build.run(f"{self._engine.preamble}\n{self._remove_local_copies(name)}")
        return State()

    def _add_runscript(self, build: BuildFolder, base: str, name: str) -> None:
        """This also gives the image a top layer of its own: `rmsqi` deletes every image that shares that layer."""
        said = build.run(self._engine.script("image", "inspect", "--format=config={{json .Config}}", base))
        config = json.loads(next(line for line in said if line.startswith("config=")).removeprefix("config="))
        default, entry_point = (shell.join(config.get(key) or ()) for key in ("Cmd", "Entrypoint"))
        # The layer is new each time, or `migrate` would mistake what an interrupted try left for a finished image.
        runscript = f'# {uuid4()}\n[ "$#" -gt 0 ] || set -- {default}\nexec {entry_point} "$@"\n'
        steps = f"FROM {base}\nCOPY runscript {RUNSCRIPT}\n"
        build.put({"context/runscript": runscript, "context/Containerfile": steps})
        build.run(self._engine.script("build", "--pull=never", f"--tag={name}", "context"))

    def _remove_local_copies(self, name: str) -> str:
        """Returns shell that removes the login node's copies, which only fill its /tmp."""
        removals = (self._engine.command("rmi", each) for each in (name, name + _BASE_SUFFIX))
        return "\n".join(f"{removal} >/dev/null 2>&1 || true" for removal in removals)

    def _write_remover(self, inputs: MigratedImageInputs, name: str) -> None:
        lines = [
            f"# gpuyard runs this with `bash -l` to remove {name}, once nothing uses it.",
            self._engine.preamble,
            self._remove_local_copies(name),
            f"{is_migrated(name)} || exit 0",
            f"{_ONE_AT_A_TIME} rmsqi {name} && ! {is_migrated(name)}",
        ]
        path, part = shell.quote(inputs.path), shell.quote(f"{inputs.path}.part")
        script = f"printf '%s\\n' {shell.join(lines)} >{part} && mv {part} {path}"
        self.confirm_written(inputs, self.run(inputs, script))

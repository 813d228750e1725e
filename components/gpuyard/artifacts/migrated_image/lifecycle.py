"""An image for podman-hpc: made in a login node's own store, then migrated to the one that compute nodes see."""

import json
from uuid import uuid4

from gpuyard import shell
from gpuyard.artifacts.host_image.lifecycle import bring_image
from gpuyard.artifacts.image_builder import Engine
from gpuyard.artifacts.migrated_image.artifact import LIST_IMAGES, RUNSCRIPT, image_name, is_migrated
from gpuyard.backends.batch.cluster import BatchCluster
from gpuyard.findings import GpuyardError
from gpuyard.lifecycles.artifact import ArtifactLifecycle
from gpuyard.provider.schema import MigratedImageInputs, State
from gpuyard.storage.build_folder import BuildFolder, ToolError, new_build_folder

# podman-hpc rewrites the shared store's index without a lock. All of one `up` goes through one login node.
_ONE_AT_A_TIME = 'flock -o "/tmp/gpuyard-podman-hpc-$(id -u).lock" "$GPUYARD_RUNTIME"'


class MigratedImageLifecycle(ArtifactLifecycle[MigratedImageInputs, State]):
    """Its path in the stack's folder is a script that removes it, since that needs the cluster's modules."""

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
        bring_image(self.call, inputs, unsealed := f"{name}-unsealed", self._engine)
        with new_build_folder(self.connection.transport, self.call) as build:
            try:
                self._seal(build, unsealed, name)
                self.call.progress("migrating")
                # `migrate` exits with 0 when it fails.
                build.run(f"{self._engine.preamble}\n{_ONE_AT_A_TIME} migrate {name} && {is_migrated(name)}")
            except ToolError as error:
                cause = f"podman-hpc on {inputs.host} can't migrate the image:\n{error.cause}"
                raise GpuyardError(cause, "Check your quota in $SCRATCH, and the room in that node's /tmp.") from None
            build.run(f"{self._engine.preamble}\n{self._forget(name)}")
        return State()

    def _seal(self, build: BuildFolder, unsealed: str, name: str) -> None:
        """Adds a layer of its own. `rmsqi` deletes by top layer, and must take no other image's with it."""
        inspect = self._engine.command("image", "inspect", "--format=config={{json .Config}}", unsealed)
        said = build.run(f"{self._engine.preamble}\n{inspect}")
        config = json.loads(next(line for line in said if line.startswith("config=")).removeprefix("config="))
        default, entry_point = (shell.join(config.get(key) or ()) for key in ("Cmd", "Entrypoint"))
        # A layer that is new each time: `migrate` would take what an interrupted one left for finished.
        runscript = f'# {uuid4()}\n[ "$#" -gt 0 ] || set -- {default}\nexec {entry_point} "$@"\n'
        steps = f"FROM {unsealed}\nCOPY runscript {RUNSCRIPT}\n"
        build.put({"context/runscript": runscript, "context/Containerfile": steps})
        command = self._engine.command("build", "--pull=never", f"--tag={name}", "context")
        build.run(f"{self._engine.preamble}\n{command}")

    def _forget(self, name: str) -> str:
        """The login node's copies, which only fill its /tmp."""
        removals = (self._engine.command("rmi", each) for each in (name, f"{name}-unsealed"))
        return "\n".join(f"{removal} >/dev/null 2>&1 || true" for removal in removals)

    def _write_remover(self, inputs: MigratedImageInputs, name: str) -> None:
        lines = [
            f"# gpuyard runs this with `bash -l` to remove {name}, once nothing uses it.",
            self._engine.preamble,
            self._forget(name),
            f"{is_migrated(name)} || exit 0",
            f"{_ONE_AT_A_TIME} rmsqi {name} && ! {is_migrated(name)}",
        ]
        path, part = shell.quote(inputs.path), shell.quote(f"{inputs.path}.part")
        script = f"printf '%s\\n' {shell.join(lines)} >{part} && mv {part} {path}"
        if (result := self.run(inputs, script)).status:
            raise self.cannot_write(inputs, result)

"""A SIF on a cluster: built elsewhere and uploaded, built on the login node, or built in a job."""

import secrets
import time
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

from gpuyard import shell
from gpuyard.artifacts.image_builder import Podman
from gpuyard.backends.batch.cluster import BatchCluster
from gpuyard.backends.batch.queue import Queue
from gpuyard.execution import layout
from gpuyard.execution.in_container import secrets_file
from gpuyard.execution.run import LIVE_STATES, QueueEntry
from gpuyard.execution.script import shell_text
from gpuyard.execution.tags import tag_parts
from gpuyard.findings import GpuyardError
from gpuyard.interfaces.scheduler import scheduler_of
from gpuyard.lifecycles.artifact import ArtifactLifecycle
from gpuyard.plan.build_inputs import definition_of
from gpuyard.plan.sums import checksum_of
from gpuyard.provider.schema import SifInputs, SifState
from gpuyard.remote.registry import is_loopback
from gpuyard.remote.transport import Transport, UnreachableError
from gpuyard.spec.images import ImageSpec, Reference
from gpuyard.storage.build_folder import (
    LOG_LINES_SHOWN,
    BuildFolder,
    ToolError,
    archive_of,
    build_path,
    new_build_folder,
    remove,
)
from gpuyard.storage.outbox import deliver
from gpuyard.storage.upload import Parcel, upload

_ANY_RUNTIME = """runtime() { command -v apptainer || command -v singularity; }
runtime >/dev/null || module load apptainer 2>/dev/null || module load singularity 2>/dev/null
GPUYARD_RUNTIME=$(runtime) || exit 127"""
_MACHINES = {"linux/amd64": ("x86_64", "amd64"), "linux/arm64": ("aarch64", "arm64")}
_LONGEST_POLL_S = 30


class SifLifecycle(ArtifactLifecycle[SifInputs, SifState]):
    inputs = SifInputs

    def is_intact(self, inputs: SifInputs, state: SifState) -> bool:
        return self.condition(inputs) == str(state.size)

    def announce(self, values: Mapping[str, Any]) -> None:
        if values["way"] == "job":
            self.call.warn("`up` will submit a job that builds this image, and wait for it.")

    def update(self, inputs: SifInputs, old: SifInputs, state: SifState) -> SifState:
        damaged = old.path == inputs.path and not old.intact
        return self._made(inputs, adopt=not damaged)

    def create(self, inputs: SifInputs) -> SifState:
        return self._made(inputs, adopt=True)

    def _made(self, inputs: SifInputs, adopt: bool) -> SifState:
        self.claim(inputs)
        if not adopt or self._size(inputs) is None:
            if not adopt:
                self.run(inputs, f"rm -f {shell.quote(inputs.path)}")
            try:
                self._make(inputs)
            except ToolError as error:
                fix = "Check the image's name, its registry's login, and your quota."
                if inputs.recipe and "definition" in inputs.recipe:
                    fix = "Mend the step that failed. If %post can't start, build on a host that allows fakeroot."
                raise GpuyardError(f"The SIF can't be built. The end of its log:\n{error.cause}", fix) from None
        # A build job may have ended while no `up` was waiting for it.
        remove(self.connection.transport, build_path(inputs))
        return SifState(size=self._size(inputs) or 0)

    def _make(self, inputs: SifInputs) -> None:
        recipe = ImageSpec.model_validate(inputs.recipe) if inputs.recipe else None
        if recipe and recipe.definition and (sif := definition_of(recipe, Path.cwd()).ready_sif):
            self._as_it_is(inputs, sif)
        else:
            {"upload": self._by_upload, "login": self._on_login_node, "job": self._in_a_job}[inputs.way](inputs)

    def _size(self, inputs: SifInputs) -> int | None:
        # Listing the folder makes NFS notice a file that another node wrote.
        result = self.run(inputs, f"ls images >/dev/null && wc -c <{shell.quote(inputs.path)}")
        return None if result.status else int(result.text)

    def _by_upload(self, inputs: SifInputs) -> None:
        builder, target = self.connection.builder(inputs.build_on), f"{inputs.folder}/{inputs.path}"
        build = partial(self._build_elsewhere, inputs, builder)
        deliver(builder, build, self.connection.transport, target, self.call.progress)

    def _build_elsewhere(self, inputs: SifInputs, builder: Transport, output: str) -> None:
        with new_build_folder(builder, self.call) as build:
            self._confirm_builder(build, inputs.platform)
            source = self._stage(inputs, build, is_on_cluster=False)
            cache = '"${APPTAINER_CACHEDIR:-$HOME/.apptainer}"'
            build.run(f"{_ANY_RUNTIME}\n" + _build(shell.quote(output), cache, '"$PWD/tmp"', source))

    def _as_it_is(self, inputs: SifInputs, sif: Path) -> None:
        parcel = Parcel.of_file(sif, checksum_of(sif))
        upload(parcel, self.connection.transport, f"{inputs.folder}/{inputs.path}", self.call.progress)

    def _confirm_builder(self, build: BuildFolder, platform: str) -> None:
        fix = "Give the image a `build_on` host, or set the cluster's `sif` to build on the login node or in a job."
        try:
            machine = build.run(f"{_ANY_RUNTIME}\nuname -m")[-1]
        except ToolError:
            cause = f"Building a SIF needs Apptainer or Singularity, which {build.machine} lacks."
            raise GpuyardError(cause, f"Install one. Or: {fix}") from None
        if machine not in _MACHINES.get(platform, (machine,)):
            raise GpuyardError(f"The cluster needs a SIF for {platform}, and {build.machine} is {machine}.", fix)

    def _on_login_node(self, inputs: SifInputs) -> None:
        with new_build_folder(self.connection.transport, self.call, build_path(inputs)) as build:
            build.run(self._on_cluster(inputs, build, '"$PWD/tmp"'))

    def _on_cluster(self, inputs: SifInputs, build: BuildFolder, temporary: str) -> str:
        """Stages the build, and returns the shell that does it."""
        source = self._stage(inputs, build, is_on_cluster=True)
        output, cache = (shell.quote(f"{inputs.folder}/{path}") for path in (inputs.path, layout.CACHE))
        return "\n".join(
            [*self.connection.keys(BatchCluster).runtime_preamble(), _build(output, cache, temporary, source)]
        )

    def _stage(self, inputs: SifInputs, build: BuildFolder, is_on_cluster: bool) -> tuple[str, str]:
        """Puts what the build reads into the build folder. Returns the folder to build in, and what to build from."""
        if inputs.recipe is None:
            reference = Reference.parse(str(inputs.reference))
            self._stage_login(inputs, build, reference)
            return ".", f"docker://{reference}"
        image = ImageSpec.model_validate(inputs.recipe)
        if image.definition:
            definition = definition_of(image, Path.cwd())
            files: dict[str, Path | str] = {f"files/{name}": path for name, path in definition.files.items()}
            build.put(files | {f"files/{definition.name}": definition.text})
            self._stage_login(inputs, build, definition.base)
            folder, _, name = f"files/{definition.name}".rpartition("/")
            return folder, f"./{name}"
        if is_on_cluster:
            self._bring_image(inputs, image, build)
        else:
            self._save_image(inputs, image, build, "image.tar")
        return ".", "docker-archive:image.tar"

    def _save_image(self, inputs: SifInputs, image: ImageSpec, build: BuildFolder, file: str) -> None:
        podman = Podman(build, self.connection.settings.registries)
        # Two clusters may be building the same image.
        name = f"localhost/gpuyard-sif:{inputs.artifact}-{secrets.token_hex(4)}"
        podman.build(image, Path.cwd(), inputs.platform, name, {})
        try:
            podman.save(name, file)
        finally:
            podman.forget(name)

    def _bring_image(self, inputs: SifInputs, image: ImageSpec, build: BuildFolder) -> None:
        builder = self.connection.builder(inputs.build_on)

        def make(file: str) -> None:
            with new_build_folder(builder, self.call) as builders_folder:
                self._save_image(inputs, image, builders_folder, file)

        deliver(builder, make, build.transport, archive_of(inputs), self.call.progress)
        build.run(shell.join(["mv", archive_of(inputs), "image.tar"]))

    def _stage_login(self, inputs: SifInputs, build: BuildFolder, image: Reference | None) -> None:
        if image is None:
            return
        access = self.connection.settings.access(inputs.registry, image.host)
        values = {"NOHTTPS": "true"} if access.insecure or is_loopback(image.host) else {}
        # Only a declared registry's login leaves this machine.
        if (inputs.registry or build.is_local) and (login := access.login(image.repository)):
            values |= {"DOCKER_USERNAME": login.username, "DOCKER_PASSWORD": login.password}
        both = {
            f"{runtime}_{name}": value for name, value in values.items() for runtime in ("APPTAINER", "SINGULARITY")
        }
        script = f"umask 077 && cat >{shell.quote(build.path)}/login.env"
        if (result := build.transport.run(script, feed=[secrets_file(both).encode()])).status:
            raise self.cannot_write(inputs, result)

    def _queue(self, inputs: SifInputs) -> Queue:
        return Queue(self.connection.transport, inputs.folder, scheduler_of(str(self.connection.settings.kind)))

    def _in_a_job(self, inputs: SifInputs) -> None:
        """The job outlives an interrupted `up`, and the next one finds it by its tag."""
        queue = self._queue(inputs)
        staging = build_path(inputs)

        def ours() -> QueueEntry | None:
            live = (seen for seen in queue.known_entries() if seen.state in LIVE_STATES)
            return next((seen for seen in live if tag_parts(seen.tag)[:1] == [inputs.artifact]), None)

        queue.await_submission(staging)
        # A job that has left the queue since this `up` first looked may have made it.
        if not (seen := ours()) and self._size(inputs) is not None:
            return
        job_id = seen.id if seen else self._submit(inputs, staging)
        pause = 1.0
        while seen := ours():
            for _ in range(int(pause)):
                self.call.progress(f"build job {job_id} is {seen.state}" + (f": {seen.reason}" if seen.reason else ""))
                time.sleep(1)
            pause = min(pause * 1.2, _LONGEST_POLL_S)
        if self._size(inputs) is None:
            remove(self.connection.transport, staging)
            pattern = queue.scheduler.log_pattern(f"build-{inputs.artifact}", job_id)
            log = self.run(inputs, f"cd {layout.LOGS} && cat {pattern} | tail -n {LOG_LINES_SHOWN}").text
            raise ToolError(log.splitlines() or [f"The build job {job_id} ended, and left no log."])

    def _submit(self, inputs: SifInputs, staging: str) -> str:
        assert inputs.job
        folder = shell.quote(staging)
        if (made := self.run(inputs, f"rm -rf {folder} && mkdir -p {folder} && chmod 700 {folder}")).status:
            raise self.cannot_write(inputs, made)
        build = BuildFolder(self.connection.transport, staging, self.call, staging)
        try:
            lines = [
                "#!/bin/bash -l",
                inputs.job["directives"],
                f"cd {folder} || exit",
                f"scratch={inputs.job['scratch']}",
                """trap 'rm -rf login.env "$scratch"' EXIT""",
                """trap 'trap "" TERM; exit 143' TERM""",
                self._on_cluster(inputs, build, '"$scratch"'),
            ]
            build.put({"build.sh": "\n".join(lines) + "\n"})
            return self._queue(inputs).submit(f"{staging}/build.sh", noted_in=staging)
        except UnreachableError:
            # It may have been submitted all the same.
            raise
        except GpuyardError:
            remove(self.connection.transport, staging)
            raise


def _build(output: str, cache: str, temporary: str, source: tuple[str, str]) -> str:
    function = shell_text(Path(__file__).with_name("build.sh"))
    return f"{function}\nbuild_sif {output} {cache} {temporary} {shell.join(source)}"

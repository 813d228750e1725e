"""A SIF on a cluster: built elsewhere and uploaded, built on the login node, or built in a job."""

import secrets
import time
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

from gpuyard import shell
from gpuyard.artifacts.docker_builder import builder_in
from gpuyard.backends.batch.cluster import BatchCluster
from gpuyard.backends.batch.following import pauses_between_questions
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
from gpuyard.remote.transport import UnreachableError
from gpuyard.spec.images import ImageSpec, ImageWithEnvironment, Reference
from gpuyard.storage.build_folder import (
    LOG_LINES_SHOWN,
    BuildFolder,
    ToolError,
    archive_of,
    build_and_upload,
    build_path,
    explaining_failure,
    new_build_folder,
    remove,
)
from gpuyard.storage.upload import Payload, upload

_ANY_RUNTIME = """runtime() { command -v apptainer || command -v singularity; }
runtime >/dev/null || module load apptainer 2>/dev/null || module load singularity 2>/dev/null
GPUYARD_RUNTIME=$(runtime) || exit 127"""
_ARCHITECTURES = {"linux/amd64": ("x86_64", "amd64"), "linux/arm64": ("aarch64", "arm64")}


class SifLifecycle(ArtifactLifecycle[SifInputs, SifState]):
    inputs = SifInputs

    def is_intact(self, inputs: SifInputs, state: SifState) -> bool:
        return self.condition(inputs) == str(state.size)

    def announce(self, values: Mapping[str, Any]) -> None:
        if values["way"] == "job":
            self.call.warn("`up` will submit a job that builds this image, and wait for it.")

    def update(self, inputs: SifInputs, old: SifInputs, state: SifState) -> SifState:
        return self.create(inputs, is_damaged=old.path == inputs.path and not old.intact)

    def create(self, inputs: SifInputs, is_damaged: bool = False) -> SifState:
        self.claim(inputs)
        if is_damaged:
            self.run(inputs, f"rm -f {shell.quote(inputs.path)}")
        if is_damaged or self._size(inputs) is None:
            fix = "Check the image's name, its registry's login, and your quota."
            if inputs.recipe and "definition" in inputs.recipe:
                fix = "Mend the step that failed. If %post can't start, build on a host that allows fakeroot."
            with explaining_failure("The SIF can't be built. The end of its log:", fix):
                self._make(inputs)
        # A build job may have ended while no `up` was waiting for it.
        remove(self.connection.transport, build_path(inputs))
        return SifState(size=self._size(inputs) or 0)

    def _make(self, inputs: SifInputs) -> None:
        recipe = ImageSpec.model_validate(inputs.recipe) if inputs.recipe else None
        target = f"{inputs.folder}/{inputs.path}"
        if recipe and recipe.definition and (sif := definition_of(recipe, Path.cwd()).ready_sif):
            upload(Payload.of_file(sif, checksum_of(sif)), self.connection.transport, target, self.call.progress)
        elif inputs.way == "upload":
            builder = self.connection.builder(inputs.build_on)
            build_and_upload(self.call, builder, partial(self._build_elsewhere, inputs), target)
        elif inputs.way == "login":
            with new_build_folder(self.connection.transport, self.call, build_path(inputs)) as build:
                build.run(self._stage_on_cluster(inputs, build, f'"$(temporary_space {_site_temp(inputs)})"'))
        else:
            self._build_in_a_job(inputs)

    def _size(self, inputs: SifInputs) -> int | None:
        # Listing the folder makes NFS notice a file that another node wrote.
        result = self.run(inputs, f"ls images >/dev/null && wc -c <{shell.quote(inputs.path)}")
        return None if result.status else int(result.text)

    def _build_elsewhere(self, inputs: SifInputs, build: BuildFolder, output: str) -> None:
        self._confirm_builder(build, inputs.platform)
        source = self._stage(inputs, build, is_on_cluster=False)
        cache = '"${APPTAINER_CACHEDIR:-$HOME/.apptainer}"'
        build.run(f"{_ANY_RUNTIME}\n" + _build_script(shell.quote(output), cache, '"$(temporary_space)"', source))

    def _confirm_builder(self, build: BuildFolder, platform: str) -> None:
        fix = "Give the image a `build_on` host, or set the cluster's `sif` to build on the login node or in a job."
        try:
            machine = build.run(f"{_ANY_RUNTIME}\nuname -m")[-1]
        except ToolError:
            cause = f"Building a SIF needs Apptainer or Singularity, which {build.machine} lacks."
            raise GpuyardError(cause, f"Install one. Or: {fix}") from None
        if machine not in _ARCHITECTURES.get(platform, (machine,)):
            raise GpuyardError(f"The cluster needs a SIF for {platform}, and {build.machine} is {machine}.", fix)

    def _stage_on_cluster(self, inputs: SifInputs, build: BuildFolder, temporary: str) -> str:
        """Stages the build, and returns the shell that does it."""
        source = self._stage(inputs, build, is_on_cluster=True)
        output, cache = (shell.quote(f"{inputs.folder}/{path}") for path in (inputs.path, layout.CACHE))
        return "\n".join(
            [
                *self.connection.keys(BatchCluster).runtime_preamble(),
                f"threads={inputs.threads}",
                _build_script(output, cache, temporary, source),
            ]
        )

    def _stage(self, inputs: SifInputs, build: BuildFolder, is_on_cluster: bool) -> tuple[str, str]:
        """Puts what the build reads into the build folder. Returns the folder to build in, and what to build from."""
        if inputs.recipe is None:
            reference = Reference.parse(str(inputs.reference))
            self._stage_credentials(inputs, build, reference)
            return ".", f"docker://{reference}"
        image = ImageWithEnvironment.model_validate(inputs.recipe)
        if image.definition:
            definition = definition_of(image, Path.cwd())
            files: dict[str, Path | str] = {f"files/{name}": path for name, path in definition.files.items()}
            build.put(files | {f"files/{definition.name}": definition.text})
            self._stage_credentials(inputs, build, definition.base)
            folder, _, name = f"files/{definition.name}".rpartition("/")
            return folder, f"./{name}"
        if is_on_cluster:
            builder = self.connection.builder(inputs.build_on)
            build_and_upload(self.call, builder, partial(self._save_image, inputs, image), archive_of(inputs))
            build.run(shell.join(["mv", archive_of(inputs), "image.tar"]))
        else:
            self._save_image(inputs, image, build, "image.tar")
        return ".", "docker-archive:image.tar"

    def _save_image(self, inputs: SifInputs, image: ImageWithEnvironment, build: BuildFolder, file: str) -> None:
        podman = builder_in(build, self.connection.settings.registries)
        # Two clusters may be building the same image.
        name = f"localhost/gpuyard-sif:{inputs.artifact}-{secrets.token_hex(4)}"
        podman.build(image, Path.cwd(), inputs.platform, name, {})
        try:
            podman.save(name, file)
        finally:
            podman.untag(name)

    def _stage_credentials(self, inputs: SifInputs, build: BuildFolder, image: Reference | None) -> None:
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
        self.confirm_written(inputs, build.transport.run(script, feed=[secrets_file(both).encode()]))

    def _build_in_a_job(self, inputs: SifInputs) -> None:
        """The job outlives an interrupted `up`, and the next one finds it by its tag."""
        queue = Queue(self.connection.transport, inputs.folder, scheduler_of(str(self.connection.settings.kind)))
        staging = build_path(inputs)

        def live_entry() -> QueueEntry | None:
            live = (entry for entry in queue.known_entries() if entry.state in LIVE_STATES)
            return next((entry for entry in live if tag_parts(entry.tag)[:1] == [inputs.artifact]), None)

        queue.await_submission(staging)
        # A job that has left the queue since this `up` first looked may have made the SIF.
        if not (entry := live_entry()) and self._size(inputs) is not None:
            return
        job_id = entry.id if entry else self._submit(inputs, queue, staging)
        pauses = pauses_between_questions(inputs.poll_interval)
        has_ended = f"ls {shell.quote(staging)} | grep -qx ended"
        while queue.transport.run_short(has_ended).status and (entry := live_entry()):
            reason, ask_at = f": {entry.reason}" if entry.reason else "", time.monotonic() + next(pauses)
            while time.monotonic() < ask_at and queue.transport.run_short(has_ended).status:
                self.call.progress(f"build job {job_id} is {entry.state}{reason}")
                time.sleep(1)
        if self._size(inputs) is None:
            remove(self.connection.transport, staging)
            pattern = queue.scheduler.log_pattern(f"build-{inputs.artifact}", job_id)
            log = self.run(inputs, f"cd {layout.LOGS} && cat {pattern} | tail -n {LOG_LINES_SHOWN}").text
            raise ToolError(log.splitlines() or [f"The build job {job_id} ended, and left no log."])

    def _submit(self, inputs: SifInputs, queue: Queue, staging: str) -> str:
        assert inputs.job
        folder = shell.quote(staging)
        self.confirm_written(inputs, self.run(inputs, f"rm -rf {folder} && mkdir -p {folder} && chmod 700 {folder}"))
        build = BuildFolder(self.connection.transport, staging, self.call, staging)
        try:
            lines = [
                "#!/bin/bash",
                inputs.job["directives"],
                shell.BECOME_A_LOGIN_SHELL,
                f"cd {folder} || exit",
                f"scratch={inputs.job['scratch']}",
                """trap 'rm -rf login.env "$scratch"; : >ended' EXIT""",
                """trap 'trap "" TERM; exit 143' TERM""",
                self._stage_on_cluster(inputs, build, '"$scratch"'),
            ]
            build.put({"build.sh": "\n".join(lines) + "\n"})
            return queue.submit(f"{staging}/build.sh", noted_in=staging)
        except UnreachableError:
            # It may have been submitted all the same.
            raise
        except GpuyardError:
            remove(self.connection.transport, staging)
            raise


def _site_temp(inputs: SifInputs) -> str:
    return shell.path(inputs.temp) if inputs.temp else ""


def _build_script(output: str, cache: str, temporary: str, source: tuple[str, str]) -> str:
    function = shell_text(Path(__file__).with_name("build.sh"))
    return f"{function}\nbuild_sif {output} {cache} {temporary} {shell.join(source)}"

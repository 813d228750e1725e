"""A virtualenv on top of an image, made in that image on the login node."""

from gpuyard.findings import Origin
from gpuyard.artifacts.environment.packages import for_pip
from gpuyard.plan.environment import environment_of
from pathlib import Path

from gpuyard import shell
from gpuyard.backends.batch.cluster import BatchCluster
from gpuyard.execution.script import own_part
from gpuyard.lifecycles.artifact import ArtifactLifecycle
from gpuyard.plan.build_inputs import requirements_of
from gpuyard.provider.schema import State, VenvInputs
from gpuyard.storage.build_folder import build_path, explaining_failure, new_build_folder
from gpuyard.storage.folder import needs_login_shell

_COMPLETE = ".gpuyard-complete"
# $1 is the virtualenv, $2 the build folder, and the rest is for pip. The image's own pip does the installing, and the
# .pth file finds the image's packages even where its Python is itself in a virtualenv.
_IN_THE_IMAGE = """set -e
venv=$1
export TMPDIR="$2/tmp" PYTHONNOUSERSITE=1 PIP_USER=0 PIP_NO_INPUT=1 PIP_DISABLE_PIP_VERSION_CHECK=1
mkdir "$TMPDIR"
cd "$2"
shift 2
python3 -m venv --system-site-packages --without-pip "$venv"
own=$("$venv/bin/python" -c 'import sysconfig; print(sysconfig.get_path("purelib"))')
python3 -c 'import site; print(*site.getsitepackages(), sep="\\n")' >"$own/image.pth"
ln -s "$own" "$venv/site-packages"
"$venv/bin/python" -m pip install --no-cache-dir "$@"
"""


class VenvLifecycle(ArtifactLifecycle[VenvInputs, State]):
    inputs = VenvInputs

    def is_intact(self, inputs: VenvInputs, state: State) -> bool:
        made_on = self.condition(inputs)
        # The name of a SIF that we made says what is in it. Any other file may be replaced under its name.
        if not made_on or inputs.image.startswith("$GPUYARD_DIR/"):
            return bool(made_on)
        return self.connection.storage.once(("image", inputs.image), lambda: self._identify(inputs.image)) in (
            "",
            made_on,
        )

    def _identify(self, path: str) -> str:
        """Returns "" if the login node doesn't see the file."""
        script = "\n".join(
            [
                *self.connection.keys(BatchCluster).automount_lines(),
                f"[ ! -f {shell.path(path)} ] || {_identity(shell.path(path))}",
            ]
        )
        return self.connection.transport.run(script, login=needs_login_shell(path, "GPUYARD_DIR")).text.strip()

    def create(self, inputs: VenvInputs) -> State:
        if self.is_intact(inputs, State()):
            return State()
        self.claim(inputs)
        keys = {"venv": inputs.model_dump(include={"pip", "requirements", "project"})}
        files, packages = for_pip(environment_of(keys, Path.cwd(), Origin()))
        with new_build_folder(self.connection.transport, self.call, build_path(inputs)) as build:
            build.put({**files, "make.sh": _IN_THE_IMAGE})
            fix = "Check the packages' names and your quota. The image needs python3 and pip, and git for a Git URL."
            with explaining_failure("The virtualenv can't be made. The end of its log:", fix):
                build.run(self._script(inputs, build.path, packages))
        return State()

    def _script(self, inputs: VenvInputs, build: str, packages: list[str]) -> str:
        """A virtualenv can't be moved, so it is made in place and marked when it is complete."""
        venv, image = f"{inputs.folder}/{inputs.path}", shell.path(inputs.image)
        make = shell.join([f"{build}/make.sh", venv, build, *packages])
        inside = f'''/bin/sh -c "$gpuyard_first_inside"'exec /bin/sh "$@"' sh {make}'''
        return "\n".join(
            [
                f"GPUYARD_DIR={shell.quote(inputs.folder)} venv={shell.quote(venv)}",
                *self.connection.keys(BatchCluster).runtime_preamble(inputs.modules),
                *self.connection.keys(BatchCluster).automount_lines(),
                own_part("inherit"),
                'gpuyard_note_tools; gpuyard_drop_tools; unset PYTHONPATH; gpuyard_follow_paths "$GPUYARD_DIR"',
                'rm -rf "$venv"',
                f'"$GPUYARD_RUNTIME" exec "${{gpuyard_more_binds[@]}}" --bind "$GPUYARD_DIR" {image} {inside} &&',
                f'    {_identity(image)} >"$venv/{_COMPLETE}" || {{ rm -rf "$venv"; exit 1; }}',
            ]
        )


def _identity(image: str) -> str:
    """A SIF's header holds an id of its own, so gigabytes needn't be read."""
    return f"head -c 4096 {image} | cksum"

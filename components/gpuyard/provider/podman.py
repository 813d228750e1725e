"""Building an image with Podman, and pushing it."""

import json
import re
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from gpuyard.findings import GpuyardError
from gpuyard.plan import build_inputs
from gpuyard.plan.containerfile import containerfile
from gpuyard.provider import tools
from gpuyard.provider.schema import RegistryAccess
from gpuyard.remote import logins
from gpuyard.remote.registry import is_loopback
from gpuyard.spec.images import Image


@contextmanager
def session(registries: Iterable[RegistryAccess], progress: Callable[[str], None]) -> Iterator["Podman"]:
    tools.require("podman", "Building an image", "Install it: https://podman.io/docs/installation")
    with tempfile.TemporaryDirectory(prefix="gpuyard-") as folder:
        yield Podman(Path(folder), list(registries), progress)


class Podman:
    def __init__(self, scratch: Path, registries: list[RegistryAccess], progress: Callable[[str], None]) -> None:
        self._scratch = scratch
        self._progress = progress
        self._step = ""
        self._insecure_hosts = {access.url.partition("/")[0] for access in registries if access.insecure}
        # Passwords reach Podman in a file that only we can read, and the user's own logins stay as they are.
        config = logins.stored_config()
        for access in registries:
            if login := access.login(access.url):
                host = access.url.partition("/")[0]
                config["auths"] |= {access.url: login.entry(), host: login.entry()}
                config["credHelpers"].pop(host, None)
        (scratch / "auth.json").write_text(json.dumps(config))
        self._auth = f"--authfile={scratch / 'auth.json'}"

    def build(self, image: Image, root: Path, platform: str, name: str, labels: dict[str, str]) -> None:
        options = [self._auth, "--layers", f"--platform={platform}", f"--tag={name}"]
        # The OCI format would drop a Dockerfile's SHELL and HEALTHCHECK.
        options += ["--format=docker", *(f"--label={key}={value}" for key, value in labels.items())]
        try:
            options += self._from_base(image, root, platform) if image.base else self._from_dockerfile(image, root)
            self._run("build", *options)
        except tools.ToolError as error:
            fix = "Mend the step that failed."
            if "exec format error" in error.cause.lower():
                fix = f"This machine can't run {platform} programs: install qemu-user-static."
            raise GpuyardError(f"The build failed. The end of its log:\n{error.cause}", fix) from None

    def push(self, name: str) -> str:
        """Returns the registry's digest, which differs from the local one."""
        file = self._scratch / "digest"
        self._step = "pushing"
        try:
            self._run("push", self._auth, *self._tls(name), f"--digestfile={file}", name)
        except tools.ToolError as error:
            fix = "Check the registry's `url`, and that your login may push there."
            raise GpuyardError(f"{name} can't be pushed:\n{error.cause}", fix) from None
        return file.read_text().strip()

    def _from_dockerfile(self, image: Image, root: Path) -> list[str]:
        context = build_inputs.context_of(image, root)
        # The very rules that the hash of the inputs went by.
        (ignore := self._scratch / "ignore").write_text("\n".join(context.ignore.lines()) + "\n")
        arguments = [f"--build-arg={name}={value}" for name, value in (image.build_env | image.build_args).items()]
        return [*arguments, f"--ignorefile={ignore}", f"--file={context.dockerfile}", str(context.folder)]

    def _from_base(self, image: Image, root: Path, platform: str) -> list[str]:
        assert image.base
        self._step = "pulling"
        base = self._run("pull", self._auth, *self._tls(image.base), f"--platform={platform}", image.base)[-1]
        requirements = build_inputs.requirements_of(image.requirements, root)
        (context := self._scratch / "context").mkdir()
        for name, text in requirements.texts.items():
            (file := context / "requirements" / name).parent.mkdir(parents=True, exist_ok=True)
            file.write_text(text)
        text = containerfile(image, requirements, self._inspect(base, "{{.Config.User}}"))
        (context / "Containerfile").write_text(text)
        return ["--pull=never", str(context)]

    def _tls(self, name: str) -> list[str]:
        host = name.partition("/")[0]
        return ["--tls-verify=false"] if host in self._insecure_hosts or is_loopback(host) else []

    def _inspect(self, name: str, template: str) -> str:
        return tools.run(["podman", "image", "inspect", f"--format=={template}", name])[-1].removeprefix("=")

    def _run(self, *arguments: str) -> list[str]:
        def report(line: str) -> None:
            if step := re.match(r"(\[\d+/\d+\] )?STEP \d+/\d+", line):
                self._step = step[0]
            # Podman only warns, and labels the image with the platform that was asked for.
            if "does not match the expected platform" in line:
                raise GpuyardError(f"Its base image is for another platform. {line}", "Choose one for the cluster's.")
            self._progress(line if step or not self._step else f"{self._step}: {line}")

        return tools.run(["podman", *arguments], report)

"""A CI system holds credentials as variables, and ssh and kubectl want them as files."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

TOKEN_VARIABLE = "GPUYARD_COMMENT_TOKEN"
SECRET_VARIABLES = ("GPUYARD_CI_SSH_KEY", "GPUYARD_CI_KUBECONFIG")
_SSH_FILES = {"GPUYARD_CI_SSH_KEY": "IdentityFile", "GPUYARD_CI_KNOWN_HOSTS": "UserKnownHostsFile"}
# A secret that isn't set reaches a job as an empty variable.
_UNSET_IF_EMPTY = ("PULUMI_BACKEND_URL", "PULUMI_ACCESS_TOKEN", "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY")


@contextmanager
def preview_environment() -> Iterator[dict[str, str]]:
    env = {name: value for name, value in os.environ.items() if value or name not in _UNSET_IF_EMPTY}
    env.pop(TOKEN_VARIABLE, None)
    with TemporaryDirectory(prefix="gpuyard-credentials-") as folder:

        def written(name: str, text: str) -> str:
            path = Path(folder, name)
            path.touch(0o600)
            path.write_text(text.replace("\r\n", "\n").strip() + "\n")
            return str(path)

        if text := env.pop("GPUYARD_CI_KUBECONFIG", ""):
            env["KUBECONFIG"] = written("kubeconfig", text)
        given = {option: text for name, option in _SSH_FILES.items() if (text := env.pop(name, ""))}
        lines = [f'{option} "{written(option, text)}"' for option, text in given.items()]
        if config := "\n".join([*lines, env.pop("GPUYARD_CI_SSH_CONFIG", "")]).strip():
            env["GPUYARD_SSH_CONFIG"] = written("ssh_config", config)
        yield env

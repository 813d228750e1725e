"""uv and micromamba: running them here, and getting them for a machine that has neither."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from uv import find_uv_bin

from gpuyard.remote import conda_packages
from gpuyard.storage.build_folder import LOG_LINES_SHOWN, ToolError

UV_SETTINGS = {
    # pip looks at every index too, and PyTorch's own has old copies of common packages.
    "UV_INDEX_STRATEGY": "unsafe-best-match",
    "UV_PYTHON_DOWNLOADS": "never",
    "UV_SYSTEM_CERTS": "1",
    "UV_NO_PROGRESS": "1",
    "UV_HTTP_RETRIES": "1",
}


def run_uv(*arguments: str, folder: str) -> str:
    done = subprocess.run(
        [find_uv_bin(), *arguments],
        cwd=folder,
        env=os.environ | UV_SETTINGS | {"UV_PYTHON": sys.executable},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        errors="replace",
    )
    if done.returncode:
        raise ToolError(done.stderr.splitlines()[-LOG_LINES_SHOWN:], done.returncode)
    return done.stdout


def program(name: str, platform: str) -> Path:
    """Returns a file of this machine that is `uv` or `micromamba` for a machine of that conda platform."""
    here = find_uv_bin() if name == "uv" else shutil.which(name)
    if here and platform == conda_packages.this_platform():
        return Path(here).resolve()
    return conda_packages.unpacked(name, platform) / "bin" / name

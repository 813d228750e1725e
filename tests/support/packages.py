"""Tiny Python packages in each form that pip takes, and a small image with pip and git to install them."""

import os
import re
import shutil
import zipfile
from pathlib import Path

from tests.support.lab import run

# A source package builds itself, since the lab reaches no index to get setuptools from.
_PYPROJECT = '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'
_BACKEND = """import glob, os, shutil, tempfile, zipfile

def build_wheel(wheel_directory, config_settings=None, metadata_directory=None):
    (name,) = glob.glob("*.whl")
    with zipfile.ZipFile(shutil.copy(name, wheel_directory), "a") as wheel:
        wheel.writestr("built_in.txt", tempfile.gettempdir())
    return name
"""


def wheel(folder, name, module=None, version="1.0", needs=()):
    folder.mkdir(parents=True, exist_ok=True)
    stem = f"{name.replace('-', '_')}-{version}"
    requires = "".join(f"Requires-Dist: {need}\n" for need in needs)
    with zipfile.ZipFile(path := folder / f"{stem}-py3-none-any.whl", "w") as archive:
        archive.writestr(f"{module or name}.py", f"VERSION = {version!r}\n")
        archive.writestr(
            f"{stem}.dist-info/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{requires}"
        )
        archive.writestr(f"{stem}.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        archive.writestr(f"{stem}.dist-info/RECORD", "")
    return path


def source_tree(folder, name):
    """Installing it leaves built_in.txt, which holds the build's temporary folder."""
    wheel(folder, name)
    (folder / "pyproject.toml").write_text(_PYPROJECT)
    (folder / "backend.py").write_text(_BACKEND)
    return folder


def repository(folder, name):
    source_tree(folder, name)
    for command in (["init"], ["add", "."], ["commit", "-m", name]):
        run("git", "-c", "user.name=lab", "-c", "user.email=lab@localhost", *command, cwd=folder)


def image_with_pip(root, wheels, index):
    """Unpacks the lab's small image, and adds pip, git and these wheels. Its pip looks only in the folder `index`."""
    root.mkdir()
    run("tar", "-xf", Path(os.environ["LAB_HPC_DIR"], "images/python.tar"), "-C", root)
    for path in (*Path("/usr/share/python-wheels").glob("pip-*.whl"), *wheels):
        with zipfile.ZipFile(path) as archive:
            archive.extractall(root / "usr/lib/python3/dist-packages")
    (root / "etc/pip.conf").write_text(f"[global]\nno-index = true\nfind-links = {index}\n")
    shutil.copy("/usr/bin/git", root / "usr/bin")
    (root / "usr/bin/git-upload-pack").symlink_to("git")
    for library in re.findall(r"=> (/\S+)", run("ldd", "/usr/bin/git").stdout):
        shutil.copy(library, root / library.lstrip("/"))

"""A copy of the package that a test may edit, and run through PYTHONPATH."""

import shutil

from tests.support.lab import REPOSITORY


def copy_of_the_package(folder):
    """Returns the copy's `gpuyard` folder."""
    return shutil.copytree(
        REPOSITORY / "components/gpuyard", folder / "gpuyard", ignore=shutil.ignore_patterns("__pycache__")
    )

"""Trying another stack file on a project that several tests share."""

from contextlib import contextmanager
from copy import deepcopy


@contextmanager
def restoring_stack_file(project):
    """What is declared within is taken back, even if the test fails. Nothing may be deployed meanwhile."""
    config, text = deepcopy(project.config), project.stack_file.read_text()
    try:
        yield
    finally:
        project.config = config
        project.stack_file.write_text(text)

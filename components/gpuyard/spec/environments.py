"""The Python or conda environment that a workload runs in."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from gpuyard.spec.base import BadValueError, ClusterPath, Line, Lines, LocalPath, LocalPaths, Matching, Model


class Venv(Model):
    pip: Lines = Field((), description="Package names, Git or archive URLs, and options for pip.")
    requirements: LocalPaths = Field((), description="pip requirements files, on this machine.")
    project: LocalPath | None = Field(None, description="A folder with a pyproject.toml, and perhaps a uv.lock.")
    python: (
        Annotated[Line, Matching(r"3\.\d{1,2}(\.\d{1,3})?", "a version of Python", 'Write it like "3.12".')] | None
    ) = Field(None, description="By default, the Python that the modules or the machine have.")
    path: ClusterPath | None = Field(None, description="Or a virtualenv that is on the cluster already.")

    @model_validator(mode="after")
    def _made_or_existing(self) -> Self:
        is_made = self.pip or self.requirements or self.project or self.python
        if self.path and is_made:
            cause = "gpuyard never changes a virtualenv that it didn't make."
            raise BadValueError(cause, "Keep `path` alone, or remove it.", key="path")
        if not self.path and not is_made:
            raise BadValueError("it has nothing to install.", "Add `pip:`, `requirements:`, `project:` or `path:`.")
        return self


class Conda(Model):
    file: LocalPath | None = Field(None, description="An environment.yml, on this machine.")
    name: Line | None = Field(None, description="Or the name or the path of an environment on the cluster.")

    @model_validator(mode="after")
    def _made_or_existing(self) -> Self:
        if (self.file is None) == (self.name is None):
            raise BadValueError("it is either made from a file or there already.", "Give one of `file` and `name`.")
        return self

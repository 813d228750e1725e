import textwrap

import pytest

from gpuyard.offline import checked_plan
from gpuyard.spec.project import find_stack


@pytest.fixture
def plan_of(tmp_path, monkeypatch):
    """Plans a stack file whose `config:` holds this text. The text's first line is line 2."""
    monkeypatch.chdir(tmp_path)

    def plan(text):
        body = textwrap.indent(textwrap.dedent(text).strip("\n"), "  ")
        (tmp_path / "stack.yaml").write_text(f"config:\n{body}\n")
        return checked_plan(find_stack(file=tmp_path / "stack.yaml"))

    return plan


@pytest.fixture
def one_job(plan_of):
    """Plans a job with these keys, on line 5, on a cluster with those, on line 3."""

    def plan(keys="", cluster="site: twcc, account: x"):
        defaults = [f"{key}: {value}" for key, value in (("image", "/a.sif"), ("run", "x")) if f"{key}:" not in keys]
        job = ", ".join(filter(None, [*defaults, keys]))
        return plan_of(f"gpuyard:clusters:\n  c: {{{cluster}}}\ngpuyard:jobs:\n  train: {{{job}}}")

    return plan


@pytest.fixture
def one_server(plan_of):
    def plan(keys="", cluster="", section="notebooks", name="lab"):
        keys = keys if "image:" in keys else f"image: 'python:3', {keys}"
        return plan_of(
            f"gpuyard:clusters:\n  c: {{kind: kubernetes, {cluster}}}\ngpuyard:{section}:\n  {name}: {{{keys}}}"
        )

    return plan

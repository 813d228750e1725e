import os
import secrets

import pytest

from tests.support.lab import Namespace, ssh
from tests.support.pbs import pbs  # noqa: F401
from tests.support.project import Project


@pytest.fixture(autouse=True, scope="session")
def _lab():
    assert "LAB_REGISTRY" in os.environ, "These tests need the lab: run `make test`, or `source .lab/env`."


@pytest.fixture
def unique():
    return f"t{secrets.token_hex(4)}"


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path / "project")


@pytest.fixture
def namespace(unique):
    made = Namespace(unique)
    yield made
    made.remove()


@pytest.fixture
def kube(namespace):
    """A cluster's keys. Its domain is the test's own, so that tests can run side by side."""
    return {
        "kind": "kubernetes",
        "namespace": namespace.name,
        "domain": f"{namespace.name}.localhost",
        "ingress": {"port": 8080},
    }


@pytest.fixture
def lab_registry(unique):
    return {"url": f"localhost:5000/{unique}", "username": "lab", "password_secret": "LAB_REGISTRY_PASSWORD"}


@pytest.fixture
def folder(unique):
    """The test's own folder on the Slurm cluster."""
    path = f"/work/alice/{unique}"
    yield path
    ssh(f"[ ! -e {path} ] || {{ chmod -R u+rwx {path}; rm -rf {path}; }}", check=False)


@pytest.fixture
def hpc(folder):
    return {"site": "twcc", "ssh": "gpuyard-lab", "account": "lab", "dir": folder}

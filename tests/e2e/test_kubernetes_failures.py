"""An `up` that can't start a workload says why, and other people's objects are safe."""

import base64
import os
from pathlib import Path

import pytest

from tests.support.lab import BASE_IMAGE, eventually, through_ingress
from tests.support.project import Project

NOTEBOOK = {"image": BASE_IMAGE, "gpus": 1}
WEB = {"image": BASE_IMAGE, "run": "exec python3 -m http.server 8888"}


@pytest.fixture
def stack(project, kube, lab_registry):
    project.declare(clusters={"kube": kube}, registries={"lab": lab_registry})
    return project


def test_a_notebook_that_cannot_start_fails_up_with_the_cause_and_can_then_be_renamed(stack, namespace):
    stack.declare(notebooks={"lab": NOTEBOOK})
    stack.up()
    running = namespace.pod("lab")["metadata"]["uid"]

    stack.declare(notebooks={"lab": NOTEBOOK | {"image": "localhost:5000/lab/base:typo"}})
    assert "localhost:5000/lab/base:typo was not found" in stack.up(fails=True).said
    assert namespace.pod("lab")["metadata"]["uid"] == running

    stack.declare(notebooks={"lab": NOTEBOOK | {"image": f"localhost:5000/lab/base@sha256:{'0' * 64}"}})
    assert "`lab` can't start: its image can't be pulled" in stack.up(fails=True).said

    stack.declare(notebooks={"lab": NOTEBOOK | {"gpus": 3}})
    for _ in range(2):
        assert "can't start: exceeded quota: gpus, requested: requests.nvidia.com/gpu=3" in stack.up(fails=True).said

    stack.declare(notebooks={"lab": NOTEBOOK | {"gpus": 2}})
    stack.up("--refresh=false")
    assert namespace.pod("lab")["status"]["containerStatuses"][0]["ready"]
    a_renamed_notebook_loses_nothing_even_with_the_quota_full(stack, namespace)


def a_renamed_notebook_loses_nothing_even_with_the_quota_full(stack, namespace):
    stack.gpuyard("exec", "lab", "--", "sh", "-c", "echo precious >notes")

    stack.declare(notebooks={"new": NOTEBOOK | {"gpus": 2}})
    assert "give a notebook `storage: {size: 10Gi, of: lab}`" in stack.up().said
    assert namespace.names("deployments,pvc") == [
        "Deployment/new",
        "PersistentVolumeClaim/lab",
        "PersistentVolumeClaim/new",
    ]

    stack.declare(notebooks={"new": NOTEBOOK | {"storage": {"size": "5GB", "of": "lab"}}})
    assert "has a volume of 10Gi already, and a volume can't shrink" in stack.preview(fails=True).said
    stack.declare(notebooks={"new": NOTEBOOK | {"storage": {"size": "10Gi", "of": "lab"}}})
    stack.up()
    assert stack.gpuyard("exec", "new", "--", "cat", "notes").stdout == "precious\n"

    stack.declare(notebooks={}, services={"new": WEB | {"storage": {"size": "10Gi", "of": "lab"}}})
    stack.up()
    assert stack.gpuyard("exec", "new", "--", "cat", "notes").stdout == "precious\n"


def test_a_crash_shows_the_log_without_secrets_and_an_open_notebook_gets_no_traffic(stack, kube):
    stack.env["API_KEY"] = "hunter2-marker"
    crash = WEB | {"run": 'echo "no model at $API_KEY"; exit 3', "secrets": ["API_KEY"]}
    open_to_all = {"image": BASE_IMAGE, "run": "exec jupyter lab --ip=0.0.0.0 --allow-root --IdentityProvider.token="}
    stack.declare(services={"api": crash}, notebooks={"open": open_to_all})
    said = stack.up("--continue-on-error", fails=True).said
    assert "exited with status 3" in said
    assert "no model at [secret]" in said
    assert "hunter2-marker" not in said
    assert "Jupyter answers without its token" in said
    assert through_ingress(f"open.{kube['domain']}", "/api/contents").status_code in (404, 503)


def test_someone_elses_secret_is_neither_overwritten_nor_deleted(stack, namespace):
    def theirs():
        return base64.b64decode(namespace.get("secret", "web")["data"]["key"])

    namespace.kubectl("create", "secret", "generic", "web", "--from-literal=key=theirs")
    stack.declare(services={"web": WEB | {"secrets": ["LAB_REGISTRY_USER"]}})
    for outcome in (stack.preview(fails=True), stack.up(fails=True)):
        assert (
            f":{stack.line_of('web:')}: error [not-ours] service `web`: the Secret `web` was not made" in outcome.said
        )
    assert (namespace.names(), theirs()) == (["Secret/web"], b"theirs")

    namespace.kubectl("delete", "secret", "web")
    stack.up()
    namespace.kubectl("delete", "secret", "web")
    namespace.kubectl("create", "secret", "generic", "web", "--from-literal=key=theirs")
    assert "Nothing of `web` was deleted: the Secret `web` was not made" in stack.destroy(fails=True).said
    assert theirs() == b"theirs"


@pytest.mark.slow
def test_stacks_share_a_namespace_through_their_owners_and_keep_to_their_api_server(stack, namespace, kube, tmp_path):
    colleague = Project(tmp_path / "colleague", "other")
    services = {"web": WEB | {"public": True}}
    stack.declare(owner="ann", services=services)
    stack.up()
    colleague.declare(**stack.config)
    assert "the Deployment `ann-web` belongs to the stack ann.gpuyard.dev" in colleague.up(fails=True).said
    assert "belongs to the stack" in colleague.gpuyard("logs", "web", check=False).stderr

    namesake = Project(tmp_path / "namesake")
    namesake.declare(**stack.config | {"services": {"other": WEB}})
    assert "is used by another stack named ann.gpuyard.dev" in namesake.up(fails=True).said

    colleague.declare(owner="ben")
    colleague.up()
    eventually(lambda: through_ingress(f"ben-web.{kube['domain']}").ok)
    colleague.destroy()
    assert namespace.names("deployments,ingresses") == ["Deployment/ann-web", "Ingress/ann-web"]
    assert len([name for name in namespace.names("configmaps") if "/stack." in name]) == 1
    assert through_ingress(f"ann-web.{kube['domain']}").ok
    another_api_server_is_refused_and_a_dead_one_drops_nothing(stack, tmp_path)


def another_api_server_is_refused_and_a_dead_one_drops_nothing(stack, tmp_path):
    kubeconfig = Path(os.environ["KUBECONFIG"]).read_text()

    def use(address):
        (tmp_path / "kubeconfig").write_text(kubeconfig.replace("127.0.0.1:6443", address))
        stack.env["KUBECONFIG"] = str(tmp_path / "kubeconfig")

    use("localhost:6443")
    for refresh in ("true", "false"):
        said = stack.up(f"--refresh={refresh}", fails=True).said
        assert "on the API server https://127.0.0.1:6443, but your kubeconfig leads to https://localhost:6443" in said
    use("127.0.0.1:1")
    stack.up(fails=True)
    use("localhost:6443")
    stack.env["GPUYARD_NEW_API_SERVER"] = "https://localhost:6443"
    assert stack.up().steps == []
    del stack.env["GPUYARD_NEW_API_SERVER"]
    assert stack.preview().steps == []

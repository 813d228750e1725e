"""What a service gets from its cluster's keys, seen from inside its pod and from outside."""

import json
import socket
import ssl
import subprocess

import pytest
import requests

from tests.support.awkward import VALUES
from tests.support.lab import BASE_IMAGE, admin, eventually, run, through_ingress

WEB = {"image": BASE_IMAGE, "run": "exec python3 -m http.server 8888"}
DUMP_ENV = "import json, os; print(json.dumps(dict(os.environ)))"


@pytest.fixture
def stack(project, kube, lab_registry):
    project.declare(clusters={"kube": kube}, registries={"lab": lab_registry})
    return project


@pytest.mark.slow
def test_variables_secrets_and_mounts_arrive_as_written(stack, kube, namespace):
    claim = {"accessModes": ["ReadWriteMany"], "resources": {"requests": {"storage": "1Gi"}}}
    manifest = {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "imagenet"}, "spec": claim}
    namespace.kubectl("create", "-f", "-", input=json.dumps(manifest))
    # A class whose volumes bind only when a pod uses them.
    kube |= {"volumes": {"data": {"claim": "imagenet"}}, "storage_class": "late", "env": {"SITE": "lab"}}
    stack.set_secret("HF_TOKEN", "it's $(secret) one")
    env = VALUES | {"A": "${SITE}/${Z}", "Z": "z$", "PATH": "/extra:${PATH}"}
    service = {
        "image": BASE_IMAGE,
        "run": f"python3 -c '{DUMP_ENV}' >env.json\necho $$ $(echo shell) >/data/seen\nexec python3 -m http.server 8888",
        "env": env,
        "secrets": ["HF_TOKEN"],
        "storage": "1GB",
        "shm_size": "256MB",
        "mounts": ["data/mine:/data", "data:/all:ro"],
        "ready": "/env.json",
    }
    stack.declare(services={"jupyter": service})
    assert "secret) one" not in stack.up("--diff").said + stack.stored_text()

    def inside(script, **options):
        return stack.gpuyard("exec", "jupyter", "--", "sh", "-c", script, **options).said

    seen = json.loads(inside("cat env.json"))
    assert {name: seen[name] for name in VALUES} == VALUES
    assert (seen["A"], seen["HF_TOKEN"], seen["NVIDIA_VISIBLE_DEVICES"]) == ("lab/z$", "it's $(secret) one", "void")
    assert seen["PATH"].startswith("/extra:/usr/local/sbin")
    assert inside("echo $PATH") == seen["PATH"] + "\n"
    assert "JUPYTER_PORT" not in seen
    assert inside("cat /all/mine/seen") == "1 shell\n"
    assert "Read-only" in inside("touch /all/x", check=False)
    assert int(inside("df -m --output=size /dev/shm | tail -1")) == 256
    assert stack.preview().steps == []

    stack.set_secret("HF_TOKEN", "two")
    assert ("replace", "Deployment", "jupyter@kube") in stack.preview().steps
    stack.up()
    assert inside("echo $HF_TOKEN") == "two\n"
    stack.destroy()
    assert namespace.names() == ["PersistentVolumeClaim/imagenet", "PersistentVolumeClaim/jupyter"]


@pytest.mark.slow
def test_a_private_service_is_forwarded_and_a_dashboards_change_is_taken_back(stack, kube, namespace):
    toleration = {"key": "nvidia.com/gpu", "operator": "Exists", "effect": "NoSchedule"}
    kube |= {"runtime_class": "nvidia", "tolerations": [toleration], "gpu_label": "kubernetes.io/hostname"}
    kube["gpu_types"] = {"V100": "lab-node"}
    args = ["python3", "-m", "http.server", "8000"]
    stack.declare(services={"llm": {"image": BASE_IMAGE, "args": args, "port": 8000, "gpus": "v100:1", "replicas": 2}})
    stack.up()
    assert namespace.names("ingresses") == []
    pods = [pod["spec"] for pod in namespace.get("pods")["items"]]
    assert [(pod["runtimeClassName"], pod["nodeSelector"], toleration in pod["tolerations"]) for pod in pods] == [
        ("nvidia", {"kubernetes.io/hostname": "lab-node"}, True)
    ] * 2

    with subprocess.Popen(
        ["gpuyard", "open", "llm"], cwd=stack.folder, env=stack.env, stdout=subprocess.PIPE
    ) as opened:
        url = opened.stdout.readline().decode().strip()
        assert "Directory listing" in requests.get(url).text
        opened.terminate()
    with pytest.raises(requests.ConnectionError):
        requests.get(url)
    assert "GET / HTTP" in stack.gpuyard("logs", "llm").stdout
    first, second = sorted(pod["metadata"]["name"] for pod in namespace.get("pods")["items"])
    everywhere = stack.gpuyard("exec", "llm", "--all", "--", "uname", "-n").stdout
    assert sorted(everywhere.splitlines()) == [f"[node 0] {first}", f"[node 1] {second}"]
    assert stack.gpuyard("exec", "llm", "--node", "1", "--", "uname", "-n").stdout == f"{second}\n"

    edit = {"metadata": {"name": "llm", "annotations": {"dashboard/note": "hi"}}, "spec": {"replicas": 1}}
    apply = ("apply", "--server-side", "--force-conflicts", "--field-manager=dashboard", "-f", "-")
    namespace.kubectl(*apply, input=json.dumps({"apiVersion": "apps/v1", "kind": "Deployment", **edit}))
    stack.up()
    deployment = namespace.get("deployment", "llm")
    assert (deployment["status"]["readyReplicas"], deployment["metadata"]["annotations"]["dashboard/note"]) == (2, "hi")
    assert stack.preview().steps == []


@pytest.mark.slow
def test_tls_and_the_gateway_api(stack, kube, namespace, tmp_path):
    host, key, certificate = f"secure.{kube['domain']}", tmp_path / "key", tmp_path / "crt"
    subject = ("-subj", "/CN=lab", "-addext", f"subjectAltName=DNS:{host}")
    run("openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-keyout", key, "-out", certificate, *subject)
    namespace.kubectl("create", "secret", "tls", "wildcard", "--key", key, "--cert", certificate)
    clusters = {
        "tls": kube | {"ingress": {"tls_secret": "wildcard", "class": "traefik", "port": 8443}},
        "gateway": kube | {"ingress": {"gateway": {"name": "lab", "namespace": "gateway"}, "port": 8080}},
    }
    services = {
        "secure": WEB | {"cluster": "tls", "public": True},
        "routed": WEB | {"cluster": "gateway", "public": True},
    }
    stack.declare(clusters=clusters, services=services)
    stack.up()
    assert namespace.names("ingresses,httproutes") == ["HTTPRoute/routed", "Ingress/secure"]
    assert stack.gpuyard("open", "secure").stdout == f"https://{host}:8443/\n"

    def over_verified_tls():
        context = ssl.create_default_context(cafile=certificate)
        try:
            with context.wrap_socket(socket.create_connection(("127.0.0.1", 8443)), server_hostname=host) as tls:
                tls.sendall(f"GET / HTTP/1.0\r\nHost: {host}\r\n\r\n".encode())
                return b" 200 " in tls.recv(100)
        except ssl.SSLCertVerificationError:
            return False

    eventually(over_verified_tls)
    assert through_ingress(host).status_code == 404
    eventually(lambda: through_ingress(f"routed.{kube['domain']}").ok)
    assert stack.preview().steps == []


@pytest.mark.slow
def test_it_works_in_the_contexts_own_namespace_with_no_other_rights(stack, namespace, tmp_path):
    kubeconfig = tmp_path / "kubeconfig"
    kubeconfig.write_text(run("kubectl", "config", "view", "--raw").stdout)
    stack.env["KUBECONFIG"] = str(kubeconfig)
    run("kubectl", "config", "set-context", "--current", "--namespace", namespace.name, env=stack.env)
    for forbidden in (("list", "nodes"), ("create", "namespaces")):
        assert run("kubectl", "auth", "can-i", *forbidden, env=stack.env, check=False).stdout == "no\n"
    stack.declare(clusters={"kube": {"kind": "kubernetes"}}, services={"web": WEB})
    stack.up()

    pod = namespace.pod("web")["metadata"]["uid"]
    stack.declare(clusters={"renamed": {"kind": "kubernetes"}})
    stack.up()
    assert namespace.pod("web")["metadata"]["uid"] == pod
    assert admin("-n", namespace.name, "get", "deployment", "web", "-o", "jsonpath={.status.readyReplicas}") == "1"
    assert stack.preview().steps == []

    clusters = {"renamed": {"kind": "kubernetes"}, "twin": {"kind": "kubernetes", "namespace": namespace.name}}
    stack.declare(clusters=clusters, services={"web": WEB | {"cluster": ["renamed", "twin"]}})
    assert "`web` is on `renamed` and `twin`, which are one namespace" in stack.preview(fails=True).said

"""Kubernetes as the lab doesn't have it: login plugins, Kueue, OpenShift, GKE and other time zones."""

import json
import ssl
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
import yaml

from gpuyard.backends.kubernetes import admission, conforming, pod_agent, run_manifests, sessions
from gpuyard.backends.kubernetes.kubectl import Kubectl
from gpuyard.backends.kubernetes.logs import Position
from gpuyard.backends.kubernetes.turns import Turns
from gpuyard.findings import GpuyardError
from gpuyard.offline import render_offline
from gpuyard.spec.project import StackFile
from gpuyard.start.first_stack import Answers, first_stack
from tests.support.lab import run


def objects_of(plan):
    return {each["kind"]: each for each in yaml.safe_load_all(next(iter(render_offline(plan).values())))}


@pytest.fixture
def api(tmp_path, monkeypatch):
    """A stand-in with real TLS, whose authority lacks the key usage that strict checking wants."""
    answers = {}

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            found = answers.get(self.path.partition("?")[0])
            self.send_response(401 if self.headers["Authorization"] != "Bearer good" else 404 if found is None else 200)
            self.end_headers()
            self.wfile.write(json.dumps(found).encode() * (found is not None))

        def log_message(self, *_):
            pass

    new = ("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes")
    run(*new, "-keyout", "ca.key", "-out", "ca.crt", "-subj", "/CN=ca", cwd=tmp_path)
    signed = ("-CA", "ca.crt", "-CAkey", "ca.key", "-addext", "subjectAltName=IP:127.0.0.1")
    run(*new, "-keyout", "key", "-out", "crt", "-subj", "/CN=api", *signed, cwd=tmp_path)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "crt", tmp_path / "key")
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.socket, server.answers = context.wrap_socket(server.socket, server_side=True), answers

        def log_in(**user):
            cluster = {
                "server": f"https://127.0.0.1:{server.server_port}",
                "certificate-authority": str(tmp_path / "ca.crt"),
            }
            config = {
                "clusters": [{"name": "a", "cluster": cluster}],
                "users": [{"name": "a", "user": user}],
                "contexts": [{"name": "a", "context": {"cluster": "a", "user": "a"}}],
                "current-context": "a",
            }
            (tmp_path / "kubeconfig").write_text(json.dumps(config))
            monkeypatch.setenv("KUBECONFIG", str(tmp_path / "kubeconfig"))
            return Kubectl(None, "n")

        server.log_in = log_in
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def plugin(script, mode="IfAvailable"):
    answer = {"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": {"token": "good"}}
    arguments = ["-c", f"{script}; echo '{json.dumps(answer)}'"]
    return {"apiVersion": answer["apiVersion"], "command": "sh", "args": arguments, "interactiveMode": mode}


def test_a_plugins_question_is_shown_while_it_waits(api, capsys):
    api.answers["/version"] = {"a": 1}
    assert api.log_in(exec=plugin("echo Enter the code ABCD >&2; sleep 2")).raw("/version") == {"a": 1}
    assert capsys.readouterr().err == "Enter the code ABCD\n"


@pytest.mark.parametrize(
    ("user", "fix"),
    [({"token": "old"}, "may have expired"), ({"exec": plugin(":", "Always")}, "--exec-interactive-mode=IfAvailable")],
)
def test_a_refused_login_is_not_blamed_on_the_network(api, user, fix):
    with pytest.raises(GpuyardError, match="refused the login") as raised:
        api.log_in(**user).raw("/version")
    assert fix in raised.value.fix


def test_the_gate_trusts_an_authority_that_strict_checking_refuses(api, tmp_path):
    api.answers["/version"] = {"a": 1}
    (tmp_path / "token").write_text("good")
    (tmp_path / "namespace").write_text("n")
    # These are Python 3.13's defaults.
    script = f"""import ssl, sys, pathlib, runpy
plain = ssl.create_default_context
def strict(**options):
    made = plain(**options)
    made.verify_flags |= ssl.VERIFY_X509_STRICT
    return made
ssl.create_default_context = strict
ask = runpy.run_path({pod_agent.__file__!r})["ask"]
ask.__globals__["ACCOUNT"] = pathlib.Path({str(tmp_path)!r})
print(ask("/version"))"""
    env = {"KUBERNETES_SERVICE_HOST": "127.0.0.1", "KUBERNETES_SERVICE_PORT": str(api.server_port)}
    assert subprocess.check_output([sys.executable, "-c", script], env=env, timeout=20) == b"{'a': 1}\n"


def test_a_held_job_is_kept_from_kueues_default_queue_until_its_turn(api, one_server):
    job = objects_of(one_server("run: x", section="jobs"))["CronJob"]["spec"]["jobTemplate"]
    run_manifests.hold(job)
    assert (job["metadata"]["labels"][pod_agent.QUEUE_LABEL], pod_agent.is_held(job)) == ("gpuyard-held", True)
    turns = Turns(api.log_in(token="good"), "stack", [])
    assert turns.queue_or_default(None) == ""
    api.answers["/apis/kueue.x-k8s.io"] = {"preferredVersion": {"groupVersion": "kueue.x-k8s.io/v1beta2"}}
    api.answers["/apis/kueue.x-k8s.io/v1beta2/namespaces/n/localqueues/default"] = {"kind": "LocalQueue"}
    assert (turns.queue_or_default(None), turns.queue_or_default("team")) == ("default", "team")


def test_routes_suit_openshift_and_gke(api, one_server):
    kubectl = api.log_in(token="good")

    def routes():
        ingress = objects_of(one_server("", "domain: a.org, ingress: {tls: true}"))["Ingress"]
        route = objects_of(one_server("", "domain: a.org, ingress: {tls: true, gateway: {name: g}}"))["HTTPRoute"]
        ingress, route = admission.fitted(kubectl, ingress, route)
        edge = ingress["metadata"]["annotations"].get("route.openshift.io/termination")
        return "tls" in ingress["spec"], edge, "timeouts" in route["spec"]["rules"][0]

    assert routes() == (True, None, True)
    api.answers |= {"/apis/route.openshift.io": {"a": 1}, "/apis/networking.gke.io": {"a": 1}}
    assert routes() == (False, "edge", False)


def test_a_helper_tolerates_the_gpu_nodes_that_it_is_tied_to(one_server):
    plan = one_server("run: x, gpus: 'A:1'", "gpu_types: {A: a}", "jobs")
    helper = run_manifests.helper_pod(conforming.pod_in(objects_of(plan)["CronJob"]), None, ["true"])
    assert helper["tolerations"] == [{"key": "nvidia.com/gpu", "operator": "Exists", "effect": "NoSchedule"}]


def test_a_log_is_followed_in_the_nodes_time_zone():
    lines = [f"2027-01-01T0{hour}:00:0{n}.5+08:00 {n}\n".encode() for n, hour in enumerate((7, 7, 8))]
    position = Position()
    assert (position.news(lines[:2]), position.second) == ([b"0\n", b"1\n"], "2026-12-31T23:00:01Z")
    assert (position.follows(lines[2:]), position.follows(lines[1:]), position.news(lines[1:])) == (
        False,
        True,
        [b"2\n"],
    )


def test_a_warning_does_not_fail_a_forward(tmp_path, monkeypatch, capsys):
    script = "#!/bin/sh\necho 'Warning: old client' >&2\necho 'Forwarding from 127.0.0.1:1234 -> 80'\nexec sleep 9\n"
    (tmp_path / "kubectl").write_text(script)
    (tmp_path / "kubectl").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    with sessions.forwarded(Kubectl(), "pod", 80, 0) as (port, _):
        assert (port, capsys.readouterr().err) == (1234, "Warning: old client\n")


def test_nautilus_gets_shared_storage_and_a_size(tmp_path):
    first = first_stack(Answers(site="nautilus"), StackFile(tmp_path / "Pulumi.dev.yaml", tmp_path, "a", "dev"))
    hello = yaml.safe_load(first.text)["config"]["gpuyard:jobs"]["hello"]
    assert (hello["cpus"], hello["memory"], first.cluster.results.storage_class) == (1, "1GB", "rook-cephfs-central")

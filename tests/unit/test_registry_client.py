"""Token logins, as GitLab, NGC and Docker Hub have them. The lab's registry uses passwords alone."""

import http.server
import json
import ssl
import threading

import pytest

from gpuyard.remote.logins import Login, stored_login
from gpuyard.remote.registry import AccessDeniedError, RegistryClient
from gpuyard.remote.transport import UnreachableError
from gpuyard.spec.images import Reference
from tests.support.lab import run

LOGIN = Login("$oauthtoken", "key:é")


class TokenRegistry(http.server.BaseHTTPRequestHandler):
    def answer(self):
        given, body, headers = self.headers.get("Authorization"), b"", {}
        if self.command == "POST":
            form = self.rfile.read(int(self.headers["Content-Length"]))
            status, body = (200, b'{"access_token": "granted"}') if b"refresh_token=sso" in form else (401, b"")
        elif self.path.startswith("/token?service=lab&scope=repository%3Ateam%2Fapp%3Apull"):
            status, body = (200, b'{"token": "granted"}') if given == f"Basic {LOGIN.entry()['auth']}" else (401, b"")
        elif given != "Bearer granted" or "/new/" in self.path:
            realm = f"http://{self.headers['Host']}/token"
            status = 401
            headers = {"WWW-Authenticate": f'Bearer realm="{realm}",service="lab",scope="repository:team/app:pull"'}
        else:
            status = (
                405 if self.command == "DELETE" else {"1": 200, "busy": 503}.get(self.path.split("/")[-1] or "1", 404)
            )
            headers = {"Docker-Content-Digest": "sha256:abc"}
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_HEAD = do_DELETE = do_POST = answer  # noqa: N815


@pytest.fixture
def host():
    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), TokenRegistry)
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield f"127.0.0.1:{server.server_port}"
    server.shutdown()


def test_a_token_login(host):
    client = RegistryClient(host, LOGIN)
    assert client.digest(Reference(host, "team/app", "1")) == "sha256:abc"
    assert client.digest(Reference(host, "team/app", "2")) is None
    assert not client.delete(Reference(host, "team/app", "1"))
    with pytest.raises(UnreachableError, match="503"):
        client.digest(Reference(host, "team/app", "busy"))
    with pytest.raises(AccessDeniedError):
        RegistryClient(host, Login("x", "y")).digest(Reference(host, "team/app", "1"))


def test_quay_denies_a_repository_that_is_yet_to_be_made(host):
    image = Reference(host, "team/new", "1")
    assert RegistryClient(host, LOGIN).digest(image, may_be_new=True) is None
    with pytest.raises(AccessDeniedError):
        RegistryClient(host, Login("x", "y")).digest(image, may_be_new=True)


def test_an_identity_token_is_exchanged_and_passed_on(host, tmp_path, monkeypatch):
    entry = Login("00000000", "").entry() | {"identitytoken": "sso"}
    (tmp_path / "auth.json").write_text(json.dumps({"auths": {host: entry}}))
    monkeypatch.setenv("REGISTRY_AUTH_FILE", str(tmp_path / "auth.json"))
    login = stored_login(f"{host}/team/app")
    assert (RegistryClient(host, login).digest(Reference(host, "team/app", "1")), login.entry()) == (
        "sha256:abc",
        entry,
    )


def test_the_systems_authorities_are_trusted_and_no_others(tmp_path, monkeypatch):
    key, certificate = tmp_path / "key", tmp_path / "campus.pem"
    names = ("-subj", "/CN=campus", "-addext", "subjectAltName=IP:127.0.0.1")
    run("openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-keyout", key, "-out", certificate, *names)
    (context := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)).load_cert_chain(certificate, key)
    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), TokenRegistry)
    server.socket = context.wrap_socket(server.socket, server_side=True)
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    client = RegistryClient(f"127.0.0.1:{server.server_port}", None)
    client.insecure = False
    with pytest.raises(UnreachableError, match="not trusted"):
        client.admits()
    # OpenSSL takes this for the system's store, and Requests by itself ignores it.
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    monkeypatch.setattr(client, "_authorised", lambda session, method, url: session.request(method, url))
    assert not client.admits()
    server.shutdown()


def test_stored_logins_go_by_the_longest_path_and_by_helpers(tmp_path, monkeypatch):
    auths = {"r.edu": Login("host", "a").entry(), "r.edu/team": LOGIN.entry(), "https://index.docker.io/v1/": {}}
    (tmp_path / "auth.json").write_text(json.dumps({"auths": auths, "credsStore": "lab"}))
    (helper := tmp_path / "docker-credential-lab").write_text("""#!/bin/sh\necho '{"Username": "u", "Secret": "s"}'""")
    helper.chmod(0o755)
    monkeypatch.setenv("REGISTRY_AUTH_FILE", str(tmp_path / "auth.json"))
    monkeypatch.setenv("PATH", str(tmp_path))
    found = [stored_login(name) for name in ("r.edu/team/app", "r.edu/other", "docker.io/library/x", "elsewhere.edu/x")]
    assert found == [LOGIN, Login("host", "a"), Login("u", "s"), None]


@pytest.mark.parametrize(
    ("text", "full"),
    [
        ("python:3.12", "docker.io/library/python:3.12"),
        ("docker://nvcr.io/nvidia/pytorch", "nvcr.io/nvidia/pytorch:latest"),
        (f"localhost:5000/a/b:1@sha256:{'0' * 64}", f"localhost:5000/a/b@sha256:{'0' * 64}"),
        ("Python:3", "None"),
    ],
)
def test_references(text, full):
    assert str(Reference.parse(text)) == full

"""A stand-in, on loopback, for the comments of pull request 7 on GitHub and merge request 7 on GitLab."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qs, urlparse

TOKEN = "the-forge's-own"
_LISTS = {"/repos/team/gpu/issues/7/comments": "github", "/gitlab/projects/1/merge_requests/7/notes": "gitlab"}
_EDITS = {("PATCH", "/repos/team/gpu/issues/comments"), ("PUT", "/gitlab/projects/1/merge_requests/7/notes")}


class _Handler(BaseHTTPRequestHandler):
    def answer(self):
        status, data = self.server.respond(self)
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(data).encode())

    do_GET = do_POST = do_PATCH = do_PUT = answer  # noqa: N815

    def log_message(self, *_):
        pass


class Forge(HTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.comments = []

    def add(self, body, author=None):
        names = {"user": {"login": author or "github-actions[bot]"}, "author": {"username": author or "project_1_bot"}}
        self.comments.append({"id": len(self.comments), "body": body, **names})

    def bodies(self):
        return [comment["body"] for comment in self.comments]

    def respond(self, request):
        url = urlparse(request.path)
        sent = json.loads(request.rfile.read(int(request.headers["Content-Length"] or 0)) or "{}")
        if request.headers["Authorization"] != f"Bearer {TOKEN}":
            return 401, {}
        if url.path.endswith("/user"):
            return (200, {"username": "project_1_bot"}) if url.path == "/gitlab/user" else (403, {})
        if url.path in _LISTS and request.command == "GET":
            size, page = (int(parse_qs(url.query)[key][0]) for key in ("per_page", "page"))
            return 200, self.comments[(page - 1) * size : page * size]
        if url.path in _LISTS and request.command == "POST":
            self.add(sent["body"])
            return 201, {}
        path, _, number = url.path.rpartition("/")
        if (request.command, path) in _EDITS:
            self.comments[int(number)]["body"] = sent["body"]
            return 200, {}
        return 404, {}

    def github_variables(self, folder):
        (event := folder / "event.json").write_text(json.dumps({"pull_request": {"number": 7}}))
        api = f"http://127.0.0.1:{self.server_port}"
        return {"GITHUB_API_URL": api, "GITHUB_REPOSITORY": "team/gpu", "GITHUB_EVENT_PATH": str(event)}

    def gitlab_variables(self, _folder=None):
        request = {"CI_MERGE_REQUEST_PROJECT_ID": "1", "CI_MERGE_REQUEST_IID": "7"}
        return {"GITLAB_CI": "true", "CI_API_V4_URL": f"http://127.0.0.1:{self.server_port}/gitlab", **request}


@contextmanager
def running_forge():
    with Forge() as forge:
        threading.Thread(target=forge.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield forge
        finally:
            forge.shutdown()

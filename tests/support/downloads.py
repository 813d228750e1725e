"""A web server with files, which can cut its answers, ask for a login, and stand in for the Hugging Face Hub."""

import hashlib
import http.server
import io
import json
import re
import tarfile
import threading
import zipfile
from contextlib import contextmanager


class _Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        site, path = self.server, self.path.partition("?")[0]
        body = site.files.get(path)
        site.logins.append(self.headers["Authorization"])
        if path in site.redirects:
            return self._answer(302, {"Location": site.redirects[path]})
        if site.login not in (None, self.headers["Authorization"]):
            return self._answer(401)
        if body is None:
            return self._answer(404)
        tag = f'"{hashlib.sha256(body).hexdigest()}"'
        asked = re.fullmatch(r"bytes=(\d+)-", self.headers["Range"] or "")
        start = int(asked[1]) if asked and self.headers["If-Range"] in (None, tag) else 0
        self._answer(206 if start else 200, {"ETag": tag}, len(body) - start)
        if self.command == "GET":
            piece = body[start:][: site.cuts.pop(0) if site.cuts else None]
            site.sent += len(piece)
            self.wfile.write(piece)
        return None

    do_HEAD = do_GET  # noqa: N815

    def _answer(self, status, headers=(), size=0):
        self.send_response(status)
        for name, value in {"Content-Length": size, **dict(headers)}.items():
            self.send_header(name, str(value))
        self.end_headers()

    def log_message(self, *_):
        pass


class Site(http.server.ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.files, self.redirects, self.logins, self.login, self.sent = {}, {}, [], None, 0
        self.cuts = []
        """Each of the next answers ends after so many bytes."""

    def handle_error(self, *_):
        """A client that only wants a file's size hangs up."""

    def publish(self, repository, files):
        """Makes these the files of the model's main branch, and returns the commit."""
        commit = hashlib.sha1(repr(files).encode()).hexdigest()
        blobs = {name: hashlib.sha1(b"blob %d\0%s" % (len(body), body)).hexdigest() for name, body in files.items()}
        listed = [{"rfilename": name, "size": len(body), "blobId": blobs[name]} for name, body in files.items()]
        for revision in ("main", commit):
            info = {"id": repository, "sha": commit, "siblings": listed}
            self.files[f"/api/models/{repository}/revision/{revision}"] = json.dumps(info).encode()
        self.files |= {f"/{repository}/resolve/{commit}/{name}": body for name, body in files.items()}
        return commit


@contextmanager
def serving():
    with Site() as site:
        threading.Thread(target=site.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield site
        finally:
            site.shutdown()


def zipped(files):
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, body in files.items():
            archive.writestr(name, body)
    return packed.getvalue()


def tarred(*members):
    """Each is a name with its bytes, or with a type and a link's target."""
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w:gz") as archive:
        for name, *rest in members:
            entry = tarfile.TarInfo(name)
            if rest[1:]:
                entry.type, entry.linkname = rest
            else:
                entry.size = len(rest[0])
            archive.addfile(entry, None if rest[1:] else io.BytesIO(rest[0]))
    return packed.getvalue()

"""python3 token_guard.py PORT SERVICE_PORT passes on only the HTTP requests that have the token."""

# This file is copied into pods and run by the image's Python, which may be as old as 3.6.
import base64
import hmac
import os
import signal
import socket
import socketserver
import sys
import threading
from contextlib import suppress
from typing import Any

LONGEST_HEAD = 65536


def read_head(stream: Any) -> "list[bytes]":
    lines: list[bytes] = []
    size = 0
    while True:
        line = stream.readline(LONGEST_HEAD)
        size += len(line)
        if not line or size > LONGEST_HEAD:
            raise OSError("no whole head")
        if not line.strip():
            return lines
        lines.append(line.rstrip(b"\r\n"))


def values(head: "list[bytes]", name: bytes) -> "list[bytes]":
    return [line.partition(b":")[2].strip() for line in head[1:] if line.lower().startswith(name + b":")]


def has_token(head: "list[bytes]") -> bool:
    """A browser can give it as the password."""
    scheme, _, given = b"".join(values(head, b"authorization")[:1]).partition(b" ")
    with suppress(ValueError):
        given = base64.b64decode(given).partition(b":")[2] if scheme.lower() == b"basic" else given.strip()
        return hmac.compare_digest(given, os.environ["GPUYARD_TOKEN"].encode())
    return False


def whole(head: "list[bytes]", stays_open: bool) -> bytes:
    """An ingress sends many people's requests over one connection, so each connection is good for only one."""
    if not stays_open:
        head = [line for line in head if not line.lower().startswith(b"connection:")] + [b"Connection: close"]
    return b"\r\n".join(head) + b"\r\n\r\n"


def copy(source: Any, target: socket.socket) -> None:
    with suppress(OSError, ValueError):
        for chunk in iter(lambda: source.read1(65536), b""):
            target.sendall(chunk)
    with suppress(OSError):
        target.shutdown(socket.SHUT_WR)


class Guard(socketserver.StreamRequestHandler):
    timeout = 30
    disable_nagle_algorithm = True

    def handle(self) -> None:
        with suppress(OSError, IndexError):
            head = read_head(self.rfile)
            if not has_token(head):
                refusal = [b"HTTP/1.1 401 Unauthorized", b'WWW-Authenticate: Basic realm="token"', b"Content-Length: 0"]
                self.wfile.write(whole(refusal, False))
                return
            self.connection.settimeout(None)
            with socket.create_connection(("localhost", int(sys.argv[2]))) as service:
                service.sendall(whole(head, bool(values(head, b"upgrade"))))
                threading.Thread(target=copy, args=(self.rfile, service), daemon=True).start()
                answers = service.makefile("rb")
                while True:
                    head = read_head(answers)
                    status = head[0].split()[1]
                    self.wfile.write(whole(head, status.startswith(b"1")))
                    if status == b"101" or not status.startswith(b"1"):
                        break
                copy(answers, self.connection)
                self.connection.shutdown(socket.SHUT_RD)


class Server(socketserver.ThreadingTCPServer):
    allow_reuse_address = daemon_threads = True
    request_queue_size = 512


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, lambda *_: os._exit(0))
    Server(("", int(sys.argv[1])), Guard).serve_forever()

"""A port on loopback that leads, through a transport, to a port that only the far side can reach."""

import socketserver
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from gpuyard.findings import GpuyardError
from gpuyard.remote.process import send_input
from gpuyard.remote.transport import Transport


@contextmanager
def tunnel(transport: Transport, host: str, port: int, local_port: int = 0) -> Iterator[int]:
    """Yields the local port. If `local_port` is 0, a free one is chosen."""

    class Forwarder(socketserver.BaseRequestHandler):
        def handle(self) -> None:
            try:
                with transport.dial(host, port) as far:
                    incoming = iter(lambda: self.request.recv(1 << 16), b"")
                    threading.Thread(target=send_input, args=(far, incoming, []), daemon=True).start()
                    with suppress(OSError):
                        while data := far.read_output():
                            self.request.sendall(data)
            except GpuyardError as error:
                print(error, file=sys.stderr)

    class Listener(socketserver.ThreadingTCPServer):
        daemon_threads = allow_reuse_address = True
        request_queue_size = 128

    try:
        listener = Listener(("127.0.0.1", local_port), Forwarder)
    except OSError as error:
        raise GpuyardError(f"The local port {local_port} can't be used: {error.strerror}.", "Try another.") from None
    with listener:
        threading.Thread(target=listener.serve_forever, daemon=True).start()
        try:
            yield listener.server_address[1]
        finally:
            listener.shutdown()

"""A loopback port in front of the lab's login node: it counts, delays and cuts what passes."""

import os
import queue
import socket
import threading
import time
from contextlib import suppress
from pathlib import Path


class Relay:
    def __init__(self, target: int = 2222, round_trip_s: float = 0) -> None:
        self.connections = 0
        self.sent = 0
        """Bytes towards the host."""
        self.cut_at: int | None = None
        """Every connection is closed once `sent` reaches this."""
        self.silent = False
        """Connections stay open and nothing passes, as when a laptop's lid is closed."""
        self._target, self._delay = target, round_trip_s / 2
        self._open: list[socket.socket] = []
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port: int = self._listener.getsockname()[1]
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self) -> None:
        with suppress(OSError):
            while True:
                near, _ = self._listener.accept()
                self.connections += 1
                far = socket.create_connection(("127.0.0.1", self._target))
                self._open += [near, far]
                for source, sink in ((near, far), (far, near)):
                    sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    on_the_way: queue.Queue[tuple[float, bytes]] = queue.Queue(256)
                    threading.Thread(target=self._take, args=(source, on_the_way, source is near), daemon=True).start()
                    threading.Thread(target=self._deliver, args=(on_the_way, sink), daemon=True).start()

    def _take(self, source: socket.socket, on_the_way: "queue.Queue[tuple[float, bytes]]", outward: bool) -> None:
        with suppress(OSError):
            while data := source.recv(1 << 18):
                self.sent += len(data) * outward
                if self.cut_at is not None and self.sent >= self.cut_at:
                    self.cut()
                elif not self.silent:
                    on_the_way.put((time.monotonic() + self._delay, data))
        on_the_way.put((time.monotonic() + self._delay, b""))

    @staticmethod
    def _deliver(on_the_way: "queue.Queue[tuple[float, bytes]]", sink: socket.socket) -> None:
        while True:
            due, data = on_the_way.get()
            time.sleep(max(0, due - time.monotonic()))
            with suppress(OSError):
                sink.sendall(data) if data else sink.shutdown(socket.SHUT_WR)
            if not data:
                return

    def cut(self) -> None:
        self.cut_at = None
        while self._open:
            with suppress(OSError):
                self._open.pop().shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        with suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()


def ssh_config(folder: Path, port: int = 2222, **settings: object) -> str:
    """The lab's ssh_config, behind an Include, with a host `relayed` that has these settings."""
    own = {"HostName": "127.0.0.1", "Port": port, "HostKeyAlias": "login"} | settings
    lines = "".join(f"  {name} {value}\n" for name, value in own.items())
    path = Path(folder) / "ssh_config"
    lab = os.environ["GPUYARD_SSH_CONFIG"]
    if "IdentityFile" in settings:
        lines += f'  User alice\n  IdentitiesOnly yes\n  UserKnownHostsFile "{Path(lab).parent}/known_hosts"\n'
        path.write_text(f"Host relayed\n{lines}")
    else:
        path.write_text(f'Host relayed\n{lines}Host *\nInclude "{lab}"\n')
    return str(path)

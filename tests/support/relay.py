"""A loopback port in front of the lab's login node, which counts connections."""

import os
import socket
import threading
from contextlib import suppress
from pathlib import Path


class Relay:
    def __init__(self, target=2222):
        self.connections = 0
        self._target = target
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self):
        with suppress(OSError):
            while True:
                near, _ = self._listener.accept()
                self.connections += 1
                far = socket.create_connection(("127.0.0.1", self._target))
                for pair in ((near, far), (far, near)):
                    threading.Thread(target=self._copy, args=pair, daemon=True).start()

    @staticmethod
    def _copy(source, sink):
        with suppress(OSError):
            while data := source.recv(1 << 16):
                sink.sendall(data)
        with suppress(OSError):
            sink.shutdown(socket.SHUT_WR)

    def close(self):
        with suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()


def ssh_config(folder, port=2222, **settings):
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

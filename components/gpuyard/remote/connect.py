"""The transport for a host."""

from gpuyard.remote.host import Host
from gpuyard.remote.local import LocalTransport
from gpuyard.remote.ssh import SshTransport
from gpuyard.remote.threads import in_background
from gpuyard.remote.transport import Transport

_opened: dict[Host, Transport] = {}


def connect(host: Host) -> Transport:
    """The transport logs in at its first command, not here."""
    return _opened.pop(host, None) or (LocalTransport(host.address) if host.is_local else SshTransport(host))


def in_advance(host: Host) -> None:
    """Logs in for the next `connect` while the command still loads, unless the user would have to type something."""
    if not host.is_local:
        _opened[host] = transport = SshTransport(host)
        in_background(transport.open_in_advance)

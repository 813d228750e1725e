"""Choosing the transport for a host."""

from gpuyard.remote.host import Host
from gpuyard.remote.local import LocalTransport
from gpuyard.remote.openssh import Master, OpenSshTransport
from gpuyard.remote.transport import Transport


def connect(host: Host) -> Transport:
    """The transport logs in at its first command, not here."""
    if host.is_local:
        return LocalTransport(host.address)
    if host.transport != "fabric":
        master = Master(host)
        if host.transport == "openssh" or host.kerberos or master.is_open():
            return OpenSshTransport(master)
    from gpuyard.remote.fabric_ssh import FabricTransport

    return FabricTransport(host)

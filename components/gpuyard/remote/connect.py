"""Choosing the transport for an address."""

from gpuyard.remote.local import LocalTransport
from gpuyard.remote.transport import Transport


def connect(address: str) -> Transport:
    """Logs in at the first command, not here."""
    if address == "local":
        return LocalTransport(address)
    from gpuyard.remote.fabric_ssh import FabricTransport

    return FabricTransport(address)

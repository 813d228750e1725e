"""The plugin's process, which Pulumi starts with its engine's address."""

import gc
import os
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec, module_from_spec

from gpuyard.orphans import when_orphaned

_LARGEST_MESSAGE = 400 * 1024 * 1024


def main() -> None:
    addresses = [argument for argument in sys.argv[1:] if ":" in argument and not argument.startswith("-")]
    if not addresses:
        sys.exit("pulumi-resource-gpuyard is a plugin: Pulumi starts it. The command for people is `gpuyard`.")
    # This is how Pulumi says that it is done with us. It would wait 5 s, and then kill.
    done = threading.Event()
    signal.signal(signal.SIGINT, lambda *_: done.set())
    when_orphaned(done.set)
    # gRPC would log about every child process that the plugin starts.
    os.environ.setdefault("GRPC_ENABLE_FORK_SUPPORT", "0")
    gc.set_threshold(50_000)
    _skip_the_sdk()
    import grpc
    from pulumi.runtime.proto import provider_pb2_grpc

    from gpuyard.provider.servicer import Servicer
    from gpuyard.remote.local import stop_children

    server = grpc.server(ThreadPoolExecutor(256), options=[("grpc.max_receive_message_length", _LARGEST_MESSAGE)])
    provider_pb2_grpc.add_ResourceProviderServicer_to_server(Servicer(addresses[-1]), server)
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    print(port, flush=True)
    # A signal that another thread is given doesn't end a wait.
    while not done.wait(0.2):
        continue
    stop_children()
    os._exit(0)


def _skip_the_sdk() -> None:
    """Only its generated protocol is used here. The packages around that take longer to import than all of ours."""
    for package in ("pulumi", "pulumi.runtime", "pulumi.runtime.proto"):
        spec = find_spec(package)
        assert spec
        sys.modules[package] = module_from_spec(spec)

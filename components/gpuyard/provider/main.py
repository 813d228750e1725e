"""The plugin's process, which Pulumi starts with its engine's address."""

import gc
import os
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

from gpuyard import pulumi_internals
from gpuyard.orphans import when_orphaned

_LARGEST_MESSAGE = 400 * 1024 * 1024


def main() -> None:
    addresses = [argument for argument in sys.argv[1:] if ":" in argument and not argument.startswith("-")]
    if not addresses:
        sys.exit("pulumi-resource-gpuyard is a plugin: Pulumi starts it. The command for people is `gpuyard`.")
    # Pulumi sends SIGINT when it is done with the plugin, and would wait 5 s before killing it.
    done = threading.Event()
    signal.signal(signal.SIGINT, lambda *_: done.set())
    when_orphaned(done.set)
    # gRPC would log about every child process that the plugin starts.
    os.environ.setdefault("GRPC_ENABLE_FORK_SUPPORT", "0")
    gc.set_threshold(50_000)
    pulumi_internals.import_only_the_protocol()
    import grpc
    from pulumi.runtime.proto import provider_pb2_grpc

    from gpuyard.provider.servicer import Servicer
    from gpuyard.remote.local import stop_children

    server = grpc.server(ThreadPoolExecutor(256), options=[("grpc.max_receive_message_length", _LARGEST_MESSAGE)])
    provider_pb2_grpc.add_ResourceProviderServicer_to_server(Servicer(addresses[-1]), server)
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    print(port, flush=True)
    # A signal that is delivered to another thread doesn't interrupt a wait, so this one polls.
    while not done.wait(0.2):
        continue
    stop_children()
    os._exit(0)

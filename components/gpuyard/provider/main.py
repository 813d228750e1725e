"""The plugin's process, which Pulumi starts with its engine's address."""

import os
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

# gRPC would log about every child process that the plugin starts.
os.environ.setdefault("GRPC_ENABLE_FORK_SUPPORT", "0")

import grpc
from pulumi.runtime.proto import provider_pb2_grpc

from gpuyard.provider.servicer import Servicer
from gpuyard.remote.local import stop_children

_LARGEST_MESSAGE = 400 * 1024 * 1024


def main() -> None:
    addresses = [argument for argument in sys.argv[1:] if ":" in argument and not argument.startswith("-")]
    if not addresses:
        sys.exit("pulumi-resource-gpuyard is a plugin: Pulumi starts it. The command for people is `gpuyard`.")
    # This is how Pulumi says that it is done with us. It would wait 5 s, and then kill.
    done = threading.Event()
    signal.signal(signal.SIGINT, lambda *_: done.set())
    server = grpc.server(ThreadPoolExecutor(256), options=[("grpc.max_receive_message_length", _LARGEST_MESSAGE)])
    provider_pb2_grpc.add_ResourceProviderServicer_to_server(Servicer(addresses[-1]), server)
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    print(port, flush=True)
    # A Pulumi that is killed leaves its plugins running.
    parent = os.getppid()
    while os.getppid() == parent and not done.wait(0.5):
        continue
    stop_children()
    os._exit(0)

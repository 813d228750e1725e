"""The program's process: how it ends."""

import gc
import os
import signal
import threading
import time
from typing import Any

import grpc
from pulumi.runtime import settings
from pulumi.runtime.proto import engine_pb2

from gpuyard.resources import sdk_costs

# Tells Pulumi that the program has already said what is wrong.
ALREADY_REPORTED = 32


def take_over() -> None:
    """For a process that is ours alone, as that of a user's own program is not."""
    # Pulumi interrupts the program once a resource has failed, and a traceback would bury the cause.
    signal.signal(signal.SIGINT, lambda *_: os._exit(ALREADY_REPORTED))
    # Nearly all that it makes lives until its end, so looking for garbage is time lost.
    gc.set_threshold(200_000)
    sdk_costs.drop_debug_lines()
    # Pulumi's mocks have no engine to end with.
    if hasattr(engine := settings.get_engine(), "GetRootResource"):
        threading.Thread(target=_end_with, args=(engine,), daemon=True).start()


def _end_with(engine: Any) -> None:
    """A Pulumi that is killed leaves its language host running, and the program below that."""
    while True:
        time.sleep(2)
        try:
            engine.GetRootResource(engine_pb2.GetRootResourceRequest())
        except grpc.RpcError as error:
            if error.code() == grpc.StatusCode.UNAVAILABLE:
                os._exit(ALREADY_REPORTED)

"""Sets up the process of a program that is only gpuyard, and ends it when Pulumi does."""

import gc
import os
import signal
import threading
import time
from collections.abc import Callable

from gpuyard import pulumi_internals

# Tells Pulumi that the program has already said what is wrong.
ALREADY_REPORTED = 32


def take_over() -> None:
    """Changes settings of the whole process, so it is never called in a user's own program."""
    # Pulumi interrupts the program once a resource has failed, and a traceback would bury the cause.
    signal.signal(signal.SIGINT, lambda *_: os._exit(ALREADY_REPORTED))
    # Nearly every object lives until the program ends, so collecting garbage is time lost.
    gc.set_threshold(200_000)
    pulumi_internals.drop_debug_lines()
    if is_alive := pulumi_internals.engine_probe():
        threading.Thread(target=_exit_with_the_engine, args=(is_alive,), daemon=True).start()


def _exit_with_the_engine(is_alive: Callable[[], bool]) -> None:
    """When Pulumi is killed, its language host keeps running, and so would this program."""
    while True:
        time.sleep(2)
        if not is_alive():
            os._exit(ALREADY_REPORTED)

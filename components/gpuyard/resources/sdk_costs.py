"""What Pulumi's SDK spends on each resource to no purpose. All use of its private parts by the program is here."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager

from pulumi import log
from pulumi.runtime import resource, settings
from pulumi.runtime.proto import source_pb2


def drop_debug_lines() -> None:
    """It would stop to send the engine several for each resource, which only `--debug` shows."""
    log.debug = lambda *_, **__: None


@contextmanager
def no_source_positions() -> Iterator[None]:
    """It would store a trace of our code with each resource: this machine's paths, and a third of the state."""
    original = vars(resource).get("_get_stack_trace")
    vars(resource)["_get_stack_trace"] = source_pb2.StackTrace
    try:
        yield
    finally:
        vars(resource)["_get_stack_trace"] = original


def wait_in_linear_time() -> None:
    """At a program's end it awaits its calls in turn, but none has begun by then.

    So it would go on to the outputs, and look through all of them each time that one is done.
    """
    if manager := vars(settings).get("_get_rpc_manager"):
        manager().rpcs.append(asyncio.ensure_future(asyncio.sleep(0)))

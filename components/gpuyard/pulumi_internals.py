"""Every use of the private parts of Pulumi's SDKs. tests/unit/test_pulumi_internals.py fails when one of them moves.

Each function imports what it needs, since the plugin calls `import_only_the_protocol` before anything imports Pulumi.
"""

import json
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec, module_from_spec
from typing import Any


def import_only_the_protocol() -> None:
    """Lets `pulumi.runtime.proto`'s modules be imported without running the packages around them.

    The plugin uses only the generated protocol, and those packages take longer to import than all of gpuyard.
    """
    for package in ("pulumi", "pulumi.runtime", "pulumi.runtime.proto"):
        spec = find_spec(package)
        assert spec
        sys.modules[package] = module_from_spec(spec)


def drop_debug_lines() -> None:
    """The SDK would stop to send the engine several lines for each resource, which only `--debug` shows."""
    from pulumi import log

    log.debug = lambda *_, **__: None


@contextmanager
def no_source_positions() -> Iterator[None]:
    """The SDK would store a stack trace with each resource, which has local paths and makes a third of the state."""
    from pulumi.runtime import resource
    from pulumi.runtime.proto import source_pb2

    original = vars(resource).get("_get_stack_trace")
    vars(resource)["_get_stack_trace"] = source_pb2.StackTrace
    try:
        yield
    finally:
        vars(resource)["_get_stack_trace"] = original


def wait_in_linear_time() -> None:
    """Gives the SDK one pending call to await, during which the resources' own calls begin.

    When a program ends, the SDK awaits its calls in turn, but none has begun by then. So it would go on to the outputs,
    and look through all of them each time that one is done, which takes quadratic time.
    """
    import asyncio

    from pulumi.runtime import settings

    if manager := vars(settings).get("_get_rpc_manager"):
        manager().rpcs.append(asyncio.ensure_future(asyncio.sleep(0)))


def engine_probe() -> Callable[[], bool] | None:
    """Returns a function that says whether the engine still answers, which the SDK has no public way to ask.

    Under Pulumi's mocks there is no engine, and it returns None.
    """
    import grpc
    from pulumi.runtime import settings
    from pulumi.runtime.proto import engine_pb2

    engine: Any = settings.get_engine()

    def is_alive() -> bool:
        try:
            engine.GetRootResource(engine_pb2.GetRootResourceRequest())
        except grpc.RpcError as error:
            return error.code() != grpc.StatusCode.UNAVAILABLE
        return True

    return is_alive if hasattr(engine, "GetRootResource") else None


def keep_stack_config() -> None:
    """Makes the stack's config readable in a policy pack.

    Older CLIs put it in the environment. Newer ones send it in a call, where the policy SDK drops it.
    """
    import pulumi_policy.policy

    servicer: Any = pulumi_policy.policy._PolicyAnalyzerServicer
    configure = servicer.ConfigureStack

    def keep_config(self: Any, request: Any, context: Any) -> Any:
        os.environ["PULUMI_CONFIG"] = json.dumps(dict(request.config))
        return configure(self, request, context)

    servicer.ConfigureStack = keep_config

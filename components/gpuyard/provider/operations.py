"""The operations of a configured provider, each of which it passes to the resource's lifecycle."""

import json
import threading
import time
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any, cast

import grpc
from google.protobuf.empty_pb2 import Empty
from google.protobuf.struct_pb2 import Struct
from pulumi.runtime.proto import engine_pb2, engine_pb2_grpc, provider_pb2

from gpuyard.findings import GpuyardError
from gpuyard.interfaces.lifecycle import Call, Lifecycle
from gpuyard.kinds import LIFECYCLES, importing, load
from gpuyard.plan.left_out import how_to_go_on, is_offline
from gpuyard.provider import wire
from gpuyard.provider.diff import diff
from gpuyard.provider.former_addresses import is_former
from gpuyard.provider.schema import STATE_FORMAT, Settings, State
from gpuyard.remote.transport import UnreachableError
from gpuyard.spec.project import RECORDS
from gpuyard.storage.connection import Connection

AnyLifecycle = Lifecycle[Any, Any]
_PROGRESS_INTERVAL_S = 0.5
_OLD_ADDRESS = "If a Python program has changed its address, add --refresh=false once: a refresh calls the old one."


class Operations:
    def __init__(self, settings: Struct, engine_address: str, cancelled: threading.Event) -> None:
        values = wire.decode(settings).values
        structured = {
            key: json.loads(values[key]) for key in ("registries", "batch", "login", "podman") if key in values
        }
        self._connection = Connection(Settings(**values | structured))
        self._engine_address, self._cancelled = engine_address, cancelled
        self._outages: dict[str, object] = {}
        self._answers: dict[object, bool] = {}

    def diff(self, request: Any) -> Any:
        lifecycle = self._lifecycle(request.urn)
        lifecycle.confirm(_state(lifecycle, request.olds))
        return diff(request.old_inputs, request.news, lifecycle.inputs)

    def create(self, request: Any) -> Any:
        lifecycle, new = self._lifecycle(request.urn), wire.decode(request.properties)
        if request.preview:
            return provider_pb2.CreateResponse(properties=_preview(lifecycle, new, None))
        state = lifecycle.create(lifecycle.inputs(**new.values))
        lifecycle.call.progress("")
        return provider_pb2.CreateResponse(id=lifecycle.call.name, properties=_encode(state))

    def read(self, request: Any) -> Any:
        lifecycle, old = self._lifecycle(request.urn), wire.decode(request.inputs)
        stored = lifecycle.inputs(**old.values), _state(lifecycle, request.properties)
        try:
            found = lifecycle.read(*stored)
        except UnreachableError as error:
            settings, repository = self._connection.settings, old.values.get("repository")
            if not self._once(("former", repository), lambda: is_former(request.urn, settings, repository)):
                raise
            if self._outages.setdefault(f"former {repository}", mine := object()) is mine:
                lifecycle.call.warn(f"{error.cause} The stack no longer has that address, so it was not refreshed.")
            found = stored
        if found is None:
            return provider_pb2.ReadResponse()
        inputs = request.inputs
        if found[0] != stored[0]:
            actual = found[0].model_dump(mode="json")
            inputs = wire.encode({key: actual.get(key, value) for key, value in old.values.items()}, old.secret)
        return provider_pb2.ReadResponse(id=request.id, inputs=inputs, properties=_encode(found[1]))

    def update(self, request: Any) -> Any:
        lifecycle, new = self._lifecycle(request.urn), wire.decode(request.news)
        state = _state(lifecycle, request.olds)
        if request.preview:
            return provider_pb2.UpdateResponse(properties=_preview(lifecycle, new, state))
        old = lifecycle.inputs(**wire.decode(request.old_inputs).values)
        state = lifecycle.update(lifecycle.inputs(**new.values), old, state)
        lifecycle.call.progress("")
        return provider_pb2.UpdateResponse(properties=_encode(state))

    def delete(self, request: Any) -> Any:
        lifecycle, old = self._lifecycle(request.urn), wire.decode(request.old_inputs)
        lifecycle.delete(lifecycle.inputs(**old.values), _state(lifecycle, request.properties))
        return Empty()

    def message_for(self, error: GpuyardError, operation: str) -> str:
        """An outage fails every resource of its cluster, and only the first of them says what to do."""
        if not isinstance(error, UnreachableError):
            return str(error)
        if self._outages.setdefault(error.cause, mine := object()) is not mine:
            return error.cause
        more = [_OLD_ADDRESS] * (operation == "read" and any(Path(RECORDS).glob("*.json"))) + [how_to_go_on()] * bool(
            self._connection.settings.kind
        )
        return str(GpuyardError(error.cause, "\n  ".join([error.fix, *more])))

    def _once(self, question: object, ask: Callable[[], bool]) -> bool:
        with importing:
            if question not in self._answers:
                self._answers[question] = ask()
        return self._answers[question]

    @cached_property
    def _engine(self) -> Any:
        return engine_pb2_grpc.EngineStub(grpc.insecure_channel(self._engine_address, [("grpc.enable_http_proxy", 0)]))

    def _lifecycle(self, urn: str) -> AnyLifecycle:
        _, _, types, name = urn.split("::", 3)
        if (token := types.rpartition("$")[2]) not in LIFECYCLES:
            raise GpuyardError(f"This gpuyard doesn't know the resource {urn}.", "Upgrade gpuyard.")
        last_text, last_time = "", 0.0

        def progress(text: str) -> None:
            nonlocal last_text, last_time
            if text and self._cancelled.is_set():
                raise GpuyardError("It was interrupted.", "Run `pulumi up` again.")
            if text != last_text and (not text or time.monotonic() - last_time >= _PROGRESS_INTERVAL_S):
                last_text, last_time = text, time.monotonic()
                self._engine.Log(
                    engine_pb2.LogRequest(severity=engine_pb2.INFO, message=text[:160], urn=urn, ephemeral=True)
                )

        def warn(text: str) -> None:
            self._engine.Log(engine_pb2.LogRequest(severity=engine_pb2.WARNING, message=text, urn=urn))

        def inform(text: str) -> None:
            self._engine.Log(engine_pb2.LogRequest(severity=engine_pb2.INFO, message=text, urn=urn))

        return cast(AnyLifecycle, load(LIFECYCLES[token])(Call(self._connection, name, progress, warn, urn, inform)))


def _state(lifecycle: AnyLifecycle, struct: Struct) -> Any:
    values = wire.decode(struct).values
    if values.get("format", STATE_FORMAT) > STATE_FORMAT:
        raise GpuyardError("This stack's state was written by a newer gpuyard.", "Upgrade gpuyard.")
    return lifecycle.inputs.state(**values)


def _encode(state: State) -> Struct:
    return wire.encode(state.model_dump(mode="json"), state.secret)


def _preview(lifecycle: AnyLifecycle, new: wire.Properties, state: State | None) -> Struct:
    lifecycle.announce(new.values)
    known = None if new.unknown or is_offline() else lifecycle.preview(lifecycle.inputs(**new.values), state)
    return _encode(known) if known else Struct()

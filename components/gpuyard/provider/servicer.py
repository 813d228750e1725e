"""Pulumi's provider protocol, answered by the lifecycles."""

import functools
import json
import threading
import time
from collections.abc import Callable
from importlib.metadata import version
from typing import Any

import grpc
from google.protobuf.empty_pb2 import Empty
from google.protobuf.struct_pb2 import Struct
from pulumi.runtime.proto import engine_pb2, engine_pb2_grpc, plugin_pb2, provider_pb2, provider_pb2_grpc

from gpuyard.findings import GpuyardError
from gpuyard.provider import (
    artifact,
    code,
    container,
    file,
    folder,
    host_image,
    image,
    kubernetes,
    kubernetes_code,
    live_code,
    machine,
    migrated_image,
    run,
    sif,
    token,
    venv,
    wire,
)
from gpuyard.provider.lifecycle import Call, Cluster, Lifecycle
from gpuyard.provider.schema import STATE_FORMAT, Inputs, Settings, State
from gpuyard.remote.local import stop_children
from gpuyard.remote.transport import UnreachableError

AnyLifecycle = Lifecycle[Any, Any]
_KINDS: list[type[AnyLifecycle]] = [
    folder.Folder,
    file.File,
    sif.Sif,
    venv.Venv,
    code.Code,
    live_code.LiveCode,
    artifact.Tidy,
    machine.Machine,
    host_image.HostImage,
    migrated_image.MigratedImage,
    container.Container,
    run.Run,
    image.Image,
    image.Digest,
    token.Token,
    kubernetes.ApiServer,
    kubernetes.Rollout,
    kubernetes.Guard,
    kubernetes.Run,
    kubernetes_code.Code,
    kubernetes_code.Tidy,
]
LIFECYCLES = {kind.inputs.token: kind for kind in _KINDS}
_PROGRESS_INTERVAL_S = 0.5
_OLD_ADDRESS = "If its address has changed, run `pulumi up --refresh=false` once: a refresh calls the old one."

Handler = Callable[[Any, Any, Any], Any]


def _reported(handler: Handler) -> Handler:
    @functools.wraps(handler)
    def reporting(self: Any, request: Any, context: Any) -> Any:
        try:
            return handler(self, request, context)
        except GpuyardError as error:
            context.abort(grpc.StatusCode.UNKNOWN, str(error))

    return reporting


class Servicer(provider_pb2_grpc.ResourceProviderServicer):
    def __init__(self, engine_address: str) -> None:
        self._engine: Any = engine_pb2_grpc.EngineStub(grpc.insecure_channel(engine_address))
        self._cluster = Cluster(Settings())
        self.cancelled = threading.Event()

    def GetPluginInfo(self, request: Any, context: Any) -> Any:
        return plugin_pb2.PluginInfo(version=version("gpuyard"))

    def CheckConfig(self, request: Any, context: Any) -> Any:
        return provider_pb2.CheckResponse(inputs=request.news)

    def DiffConfig(self, request: Any, context: Any) -> Any:
        """A changed address or password is an update, so no resource is replaced."""
        return _diff(wire.decode(request.olds).values, wire.decode(request.news), Inputs)

    def Configure(self, request: Any, context: Any) -> Any:
        values = wire.decode(request.args).values
        structured = {
            key: json.loads(values[key]) for key in ("registries", "batch", "login", "podman") if key in values
        }
        self._cluster = Cluster(Settings(**values | structured))
        return provider_pb2.ConfigureResponse(acceptSecrets=True, supportsPreview=True)

    def Cancel(self, request: Any, context: Any) -> Any:
        self.cancelled.set()
        stop_children()
        return Empty()

    def Check(self, request: Any, context: Any) -> Any:
        return provider_pb2.CheckResponse(inputs=request.news)

    @_reported
    def Diff(self, request: Any, context: Any) -> Any:
        kind = self._lifecycle(request.urn)
        kind.confirm(_state(kind, request.olds))
        return _diff(wire.decode(request.old_inputs).values, wire.decode(request.news), kind.inputs)

    @_reported
    def Create(self, request: Any, context: Any) -> Any:
        kind, new = self._lifecycle(request.urn), wire.decode(request.properties)
        if request.preview:
            return provider_pb2.CreateResponse(properties=_previewed(kind, new, None))
        state = kind.create(kind.inputs(**new.values))
        kind.call.progress("")
        return provider_pb2.CreateResponse(id=kind.call.name, properties=_encoded(state))

    @_reported
    def Read(self, request: Any, context: Any) -> Any:
        kind, old = self._lifecycle(request.urn), wire.decode(request.inputs)
        try:
            found = kind.read(kind.inputs(**old.values), _state(kind, request.properties))
        except UnreachableError as error:
            raise UnreachableError(error.cause, f"{error.fix} {_OLD_ADDRESS}") from None
        if found is None:
            return provider_pb2.ReadResponse()
        actual = found[0].model_dump(mode="json")
        inputs = wire.encode({key: actual.get(key, value) for key, value in old.values.items()}, old.secret)
        return provider_pb2.ReadResponse(id=request.id, inputs=inputs, properties=_encoded(found[1]))

    @_reported
    def Update(self, request: Any, context: Any) -> Any:
        kind, new = self._lifecycle(request.urn), wire.decode(request.news)
        state = _state(kind, request.olds)
        if request.preview:
            return provider_pb2.UpdateResponse(properties=_previewed(kind, new, state))
        old = kind.inputs(**wire.decode(request.old_inputs).values)
        state = kind.update(kind.inputs(**new.values), old, state)
        kind.call.progress("")
        return provider_pb2.UpdateResponse(properties=_encoded(state))

    @_reported
    def Delete(self, request: Any, context: Any) -> Any:
        kind = self._lifecycle(request.urn)
        kind.delete(kind.inputs(**wire.decode(request.old_inputs).values), _state(kind, request.properties))
        return Empty()

    def _lifecycle(self, urn: str) -> AnyLifecycle:
        _, _, types, name = urn.split("::", 3)
        kind = LIFECYCLES.get(types.rpartition("$")[2])
        if kind is None:
            raise GpuyardError(f"This gpuyard doesn't know the resource {urn}.", "Upgrade gpuyard.")
        last_text, last_time = "", 0.0

        def progress(text: str) -> None:
            nonlocal last_text, last_time
            if text and self.cancelled.is_set():
                raise GpuyardError("It was interrupted.", "Run `pulumi up` again.")
            if text != last_text and (not text or time.monotonic() - last_time >= _PROGRESS_INTERVAL_S):
                last_text, last_time = text, time.monotonic()
                self._engine.Log(
                    engine_pb2.LogRequest(severity=engine_pb2.INFO, message=text[:160], urn=urn, ephemeral=True)
                )

        def warn(text: str) -> None:
            self._engine.Log(engine_pb2.LogRequest(severity=engine_pb2.WARNING, message=text, urn=urn))

        return kind(Call(self._cluster, name, progress, warn))


def _state(kind: AnyLifecycle, struct: Struct) -> Any:
    values = wire.decode(struct).values
    if values.get("format", STATE_FORMAT) > STATE_FORMAT:
        raise GpuyardError("This stack's state was written by a newer gpuyard.", "Upgrade gpuyard.")
    return kind.state(**values)


def _encoded(state: State) -> Struct:
    return wire.encode(state.model_dump(mode="json"), state.secret)


def _previewed(kind: AnyLifecycle, new: wire.Properties, state: State | None) -> Struct:
    kind.announce(new.values)
    known = None if new.unknown else kind.preview(kind.inputs(**new.values), state)
    return _encoded(known) if known else Struct()


def _diff(old: dict[str, Any], new: wire.Properties, schema: type[Inputs]) -> Any:
    # An input that a later release added, and that is at its default, is no change.
    defaults = {name: field.default for name, field in schema.model_fields.items() if not field.is_required()}
    before, after = defaults | old, defaults | new.values
    changed = sorted(key for key in {*before, *after} - {*schema.not_compared} if before.get(key) != after.get(key))
    kinds, response = provider_pb2.PropertyDiff, provider_pb2.DiffResponse
    return response(
        changes=response.DIFF_SOME if changed else response.DIFF_NONE,
        diffs=changed,
        replaces=[key for key in changed if key in schema.replaced_by],
        hasDetailedDiff=True,
        detailedDiff={
            key: kinds(kind=kinds.UPDATE_REPLACE if key in schema.replaced_by else kinds.UPDATE, inputDiff=True)
            for key in changed
        },
    )

"""Pulumi's provider protocol. Half of the plugins that Pulumi starts are never configured, so this imports little."""

import threading
from typing import TYPE_CHECKING, Any

import grpc
from google.protobuf.empty_pb2 import Empty
from pulumi.runtime.proto import plugin_pb2, provider_pb2, provider_pb2_grpc

from gpuyard.findings import GpuyardError
from gpuyard.provider.diff import diff
from gpuyard.remote.local import stop_children
from gpuyard.version import __version__

if TYPE_CHECKING:
    from gpuyard.provider.operations import Operations


class Servicer(provider_pb2_grpc.ResourceProviderServicer):
    def __init__(self, engine_address: str) -> None:
        self._engine_address = engine_address
        self._operations: Operations | None = None
        self.cancelled = threading.Event()

    def GetPluginInfo(self, request: Any, context: Any) -> Any:
        return plugin_pb2.PluginInfo(version=__version__)

    def CheckConfig(self, request: Any, context: Any) -> Any:
        return provider_pb2.CheckResponse(inputs=request.news)

    def DiffConfig(self, request: Any, context: Any) -> Any:
        """A changed address or password is an update, so no resource is replaced."""
        return diff(request.olds, request.news)

    def Configure(self, request: Any, context: Any) -> Any:
        from gpuyard.provider.operations import Operations

        self._operations = Operations(request.args, self._engine_address, self.cancelled)
        return provider_pb2.ConfigureResponse(acceptSecrets=True, supportsPreview=True)

    def Cancel(self, request: Any, context: Any) -> Any:
        self.cancelled.set()
        stop_children()
        return Empty()

    def Check(self, request: Any, context: Any) -> Any:
        return provider_pb2.CheckResponse(inputs=request.news)

    def Diff(self, request: Any, context: Any) -> Any:
        return self._answer("diff", request, context)

    def Create(self, request: Any, context: Any) -> Any:
        return self._answer("create", request, context)

    def Read(self, request: Any, context: Any) -> Any:
        return self._answer("read", request, context)

    def Update(self, request: Any, context: Any) -> Any:
        return self._answer("update", request, context)

    def Delete(self, request: Any, context: Any) -> Any:
        return self._answer("delete", request, context)

    def _answer(self, operation: str, request: Any, context: Any) -> Any:
        assert self._operations
        try:
            return getattr(self._operations, operation)(request)
        except GpuyardError as error:
            context.abort(grpc.StatusCode.UNKNOWN, self._operations.message_for(error, operation))

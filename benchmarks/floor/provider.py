"""A provider that does nothing, on the SDK's gRPC servicer."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import grpc
from pulumi.runtime.proto import plugin_pb2, provider_pb2, provider_pb2_grpc


class Nothing(provider_pb2_grpc.ResourceProviderServicer):
    def GetPluginInfo(self, request: Any, context: Any) -> Any:
        return plugin_pb2.PluginInfo(version="0.1.0")

    def Configure(self, request: Any, context: Any) -> Any:
        return provider_pb2.ConfigureResponse(acceptSecrets=True, supportsPreview=True)

    def Check(self, request: Any, context: Any) -> Any:
        return provider_pb2.CheckResponse(inputs=request.news)

    def Diff(self, request: Any, context: Any) -> Any:
        """Left to Pulumi, which compares the inputs."""
        return provider_pb2.DiffResponse()

    def Create(self, request: Any, context: Any) -> Any:
        return provider_pb2.CreateResponse(id="nothing")

    def Read(self, request: Any, context: Any) -> Any:
        return provider_pb2.ReadResponse(id=request.id, inputs=request.inputs, properties=request.properties)

    def Update(self, request: Any, context: Any) -> Any:
        return provider_pb2.UpdateResponse()


signal.signal(signal.SIGINT, lambda *_: os._exit(0))
server = grpc.server(ThreadPoolExecutor(64))
provider_pb2_grpc.add_ResourceProviderServicer_to_server(Nothing(), server)
port = server.add_insecure_port("127.0.0.1:0")
server.start()
print(port, flush=True)
server.wait_for_termination()

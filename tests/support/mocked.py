"""A Pulumi program against the SDK's mocks: what it declares, with no CLI and no cluster."""

import asyncio
import contextvars
from unittest import mock

import pulumi

from gpuyard.backends.hosts.resources import HostsResources
from gpuyard.backends.kubernetes.resources.cluster import KubernetesResources

_OUTPUTS = {
    "Folder": {"path": "/folder"},
    "Machine": {"path": "/folder", "facts": {"folder": "/folder", "address": "10.0.0.1", "gpus": [0, 1], "limits": []}},
    "Image": {"digest": "sha256:1", "reference": "registry/image@sha256:1"},
    "Digest": {"reference": "registry/image@sha256:2"},
    "Token": {"value": "token"},
    "Run": {"run": "17"},
}


class Resources(pulumi.runtime.Mocks):
    def __init__(self):
        self.inputs = {}
        """By the last part of the type, and the name. Components have `index:` before that part."""
        self.inputs_by_token = {}
        """By the whole type and the name."""
        self.exports = {}

    def new_resource(self, args):
        kind = args.typ.rpartition(":")[2] if args.custom else args.typ.partition(":")[2]
        self.inputs[kind, args.name] = self.inputs_by_token[f"{args.typ} {args.name}"] = args.inputs
        outputs = args.inputs | _OUTPUTS.get(kind, {})
        if "metadata" in outputs:
            outputs["metadata"] = outputs["metadata"] | {"uid": "uid", "generation": 1}
        return args.name, outputs

    def call(self, args):
        raise AssertionError(args.token)

    def run(self, program, preview=False):
        async def in_a_stack():
            pulumi.runtime.settings.set_root_resource(None)
            pulumi.runtime.set_mocks(self, "gpuyard", "dev", preview)
            await pulumi.runtime.stack.run_pulumi_func(program)

        def export(name, value):
            pulumi.Output.from_input(value).apply(lambda known: self.exports.update({name: known}))

        with (
            mock.patch.object(KubernetesResources, "survey", return_value=[]),
            mock.patch.object(HostsResources, "survey", return_value=[]),
            mock.patch("pulumi.export", export),
        ):
            try:
                contextvars.Context().run(asyncio.run, in_a_stack())
            finally:
                pulumi.runtime.settings.SETTINGS.outputs.clear()
                pulumi.runtime.settings.SETTINGS.rpc_manager.clear()
        return self

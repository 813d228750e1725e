"""The Service and Notebook components."""

from collections.abc import Mapping
from typing import ClassVar

import pulumi

from gpuyard.backends.kubernetes import container, manifests, names, ownership
from gpuyard.plan.model import PulledImage, Server
from gpuyard.provider.schema import DigestInputs, DigestState, RolloutInputs, State, TokenInputs, TokenState
from gpuyard.resources.image import Image
from gpuyard.resources.kubernetes_cluster import KubernetesCluster
from gpuyard.resources.plugin import PluginResource
from gpuyard.resources.registries import Registries


def _assigned(field: pulumi.Output[object]) -> pulumi.Output[object]:
    """A field that the API server fills in. A preview leaves it out, which must not read as "none"."""
    return field.apply(lambda value: pulumi.UNKNOWN if value is None else value)


class _Server(pulumi.ComponentResource):
    TYPE: ClassVar[str]

    def __init__(
        self,
        server: Server,
        cluster: KubernetesCluster,
        image: Image | None,
        registries: Registries,
        secrets: Mapping[str, str],
        opts: pulumi.ResourceOptions | None = None,
    ) -> None:
        """`image` is the component that builds its image, if the stack does."""
        # A notebook that becomes a service of the same name has the same objects, and must not delete them.
        other = Service.TYPE if self.TYPE == Notebook.TYPE else Notebook.TYPE
        same_objects = pulumi.ResourceOptions(aliases=[pulumi.Alias(type_=other)])
        super().__init__(self.TYPE, server.name, None, same_objects.merge(opts or pulumi.ResourceOptions()))
        self._server, self._cluster = server, cluster
        known = manifests.Known(
            namespace=cluster.namespace,
            image=image.reference if image else self._pinned(registries),
            secrets={name: self._secret(name, secrets) for name in container.secret_names(server)},
            pull_config=registries.pull_config(server.image),
        )
        self._declare(known)
        self.url: str | None = names.url(server)
        """Without the token. None if it is reached only through `gpuyard open`."""
        self.register_outputs({})

    def _pinned(self, registries: Registries) -> pulumi.Input[str]:
        image = self._server.image
        assert isinstance(image, PulledImage)
        if image.reference.digest:
            return str(image.reference)
        inputs = {"image": str(image.reference), "registry": image.registry.name if image.registry else None}
        options = pulumi.ResourceOptions(parent=self, provider=registries.provider)
        return PluginResource(self._server.name, (DigestInputs, DigestState), inputs, options).output("reference")

    def _secret(self, name: str, secrets: Mapping[str, str]) -> pulumi.Output[str]:
        if name in self._server.spec.secrets:
            return pulumi.Output.secret(self._server.secret_values(secrets)[name])
        options = pulumi.ResourceOptions(parent=self, provider=self._cluster.provider)
        return PluginResource(self._server.name, (TokenInputs, TokenState), {}, options).output("value")

    def _declare(self, known: manifests.Known) -> None:
        server, cluster = self._server, self._cluster
        supports = {
            role: cluster.declare(f"{server.name}.pull" if role == "pull" else server.name, manifest, self)
            for role, manifest in manifests.supports(server, known).items()
        }
        # A Secret whose values change is replaced, and so gets a new uid.
        version = _assigned(supports["secret"].metadata.uid) if "secret" in supports else None
        deployment = cluster.declare(
            server.name, manifests.deployment(server, known, version), self, list(supports.values())
        )
        entrances = [
            cluster.declare(server.name, manifest, self) for manifest in manifests.entrances(server, known).values()
        ]
        deletable = [o for o in manifests.every_object(server, known) if o["kind"] != "PersistentVolumeClaim"]
        inputs = {
            "namespace": cluster.namespace,
            "deployment": names.object_name(server),
            "generation": _assigned(deployment.metadata.generation),
            "uid": _assigned(deployment.metadata.uid),
            "objects": [ownership.address(manifest) for manifest in deletable],
            "stack_label": names.stack_label(server.identity),
            "retired": cluster.retired,
            "timeout_s": server.spec.start_timeout,
        }
        everything = [*supports.values(), deployment, *entrances]
        options = pulumi.ResourceOptions(parent=self, provider=cluster.provider, depends_on=everything)
        PluginResource(server.name, (RolloutInputs, State), inputs, options)


class Service(_Server):
    """A long-running server."""

    TYPE = "gpuyard:index:Service"


class Notebook(_Server):
    """JupyterLab, with a token and a volume of its own."""

    TYPE = "gpuyard:index:Notebook"

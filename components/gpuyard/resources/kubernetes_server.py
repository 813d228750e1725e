"""The resources of a service or a notebook on Kubernetes."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import pulumi

from gpuyard.backends.kubernetes import container, manifests, names, ownership
from gpuyard.plan.model import BuiltImage, PulledImage, Server
from gpuyard.provider.schema import DigestInputs, DigestState, RolloutInputs, State, TokenInputs, TokenState
from gpuyard.resources.plugin import PluginResource
from gpuyard.resources.registries import Registries

if TYPE_CHECKING:
    from gpuyard.resources.kubernetes_cluster import KubernetesCluster


def _assigned(field: pulumi.Output[object]) -> pulumi.Output[object]:
    """A field that the API server fills in. A preview leaves it out, which must not read as "none"."""
    return field.apply(lambda value: pulumi.UNKNOWN if value is None else value)


class ServerObjects:
    def __init__(self, server: Server, cluster: "KubernetesCluster", parent: pulumi.Resource) -> None:
        self._server, self._cluster, self._parent = server, cluster, parent
        registries, secrets = cluster.shared.registries, cluster.shared.secrets
        image = cluster.shared.images[server.image.name] if isinstance(server.image, BuiltImage) else None
        known = manifests.Known(
            namespace=cluster.namespace,
            image=image.reference if image else self._pinned(registries),
            secrets={name: self._secret(name, secrets) for name in container.secret_names(server)},
            pull_config=registries.pull_config(server.image),
        )
        self._declare(known)

    def _pinned(self, registries: Registries) -> pulumi.Input[str]:
        image = self._server.image
        assert isinstance(image, PulledImage)
        if image.reference.digest:
            return str(image.reference)
        inputs = {"image": str(image.reference), "registry": image.registry.name if image.registry else None}
        options = pulumi.ResourceOptions(parent=self._parent, provider=registries.provider)
        return PluginResource(self._server.full_name, (DigestInputs, DigestState), inputs, options).output("reference")

    def _secret(self, name: str, secrets: Mapping[str, str]) -> pulumi.Output[str]:
        if name in self._server.spec.secrets:
            return pulumi.Output.secret(self._server.secret_values(secrets)[name])
        options = pulumi.ResourceOptions(parent=self._parent, provider=self._cluster.provider)
        return PluginResource(self._server.full_name, (TokenInputs, TokenState), {}, options).output("value")

    def _declare(self, known: manifests.Known) -> None:
        server, cluster = self._server, self._cluster
        supports = {
            role: cluster.declare(
                f"{server.name}.pull@{cluster.name}" if role == "pull" else server.full_name, manifest, self._parent
            )
            for role, manifest in manifests.supports(server, known).items()
        }
        # A Secret whose values change is replaced, and so gets a new uid.
        version = _assigned(supports["secret"].metadata.uid) if "secret" in supports else None
        deployment = cluster.declare(
            server.full_name, manifests.deployment(server, known, version), self._parent, list(supports.values())
        )
        entrances = [
            cluster.declare(server.full_name, manifest, self._parent)
            for manifest in manifests.entrances(server, known).values()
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
        options = pulumi.ResourceOptions(parent=self._parent, provider=cluster.provider, depends_on=everything)
        PluginResource(server.full_name, (RolloutInputs, State), inputs, options)

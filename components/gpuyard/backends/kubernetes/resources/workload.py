"""What the resources of a job and of a server on Kubernetes have in common."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import pulumi

from gpuyard.backends.kubernetes import code, ownership
from gpuyard.backends.kubernetes.code_store import volume_for
from gpuyard.backends.kubernetes.objects import Known, Manifest
from gpuyard.execution.servers import secret_names
from gpuyard.plan.model import AnyWorkload, BuiltImage, PulledImage
from gpuyard.plan.policy_context import annotations_for_policies
from gpuyard.provider import schema
from gpuyard.provider.schema import Inputs
from gpuyard.resources.plugin import PluginResource

if TYPE_CHECKING:
    from gpuyard.backends.kubernetes.resources.cluster import KubernetesResources


class WorkloadObjects:
    """Every child's name starts with its parent's, and so Pulumi gives it the parent's aliases."""

    def __init__(self, workload: AnyWorkload, cluster: "KubernetesResources", parent: pulumi.Resource) -> None:
        self._workload, self._cluster, self._parent = workload, cluster, parent
        self._deletable: list[str] = []
        self.data: dict[str, PluginResource] = {}
        self._made: list[pulumi.Resource] = []
        self.image, artifacts = self._image(), cluster.shared.artifacts
        is_new = workload.request.kind != "job" and code.name_of(workload, artifacts) not in cluster.seen.code
        # A server keeps the code that the first release gave it until that changes, so that an upgrade restarts none.
        if is_new and code.name_of(workload, artifacts.of_format_1) in cluster.seen.code:
            artifacts = artifacts.of_format_1
        self.known = Known(
            namespace=cluster.namespace,
            image=self.image,
            secrets={name: self._secret(name) for name in secret_names(workload)},
            pull_config=cluster.shared.registries.pull_config(workload.image),
            code=code.name_of(workload, artifacts),
            data=[link.path for link in artifacts.data(workload)],
            code_is_large=code.is_large(workload, artifacts),
        )
        version = self.known.code and artifacts.code_version(workload)
        self._code = {"name": self.known.code, "source": workload.spec.code, "version": version}
        if self.known.code and not self.known.code_is_large:
            self.own(schema.CodeMapInputs, self._code)

    def _image(self) -> pulumi.Input[str]:
        image, shared = self._workload.image, self._cluster.shared
        if isinstance(image, BuiltImage):
            return shared.images[image.name].reference
        assert isinstance(image, PulledImage)
        if image.reference.digest:
            return str(image.reference)
        inputs = {"image": str(image.reference), "registry": image.registry.name if image.registry else None}
        options = pulumi.ResourceOptions(parent=self._parent, provider=shared.registries.provider)
        kind = schema.DigestInputs
        return PluginResource(self._workload.full_name, kind, inputs, options).output("reference")

    def _secret(self, name: str) -> pulumi.Output[str]:
        if name in self._workload.spec.secrets:
            return pulumi.Output.secret(self._workload.secret_values(self._cluster.shared.secrets)[name])
        options = pulumi.ResourceOptions(parent=self._parent, provider=self._cluster.provider)
        kind = schema.TokenInputs
        return PluginResource(self._workload.full_name, kind, {}, options).output("value")

    def declare(self, manifests: Mapping[str, Manifest], after: Sequence[pulumi.Resource] = ()) -> dict[str, Any]:
        """Declares the manifests, which are keyed by role. The `main` one depends on all that was declared before."""
        made = {}
        for role, manifest in manifests.items():
            name = self._workload.full_name + ".pull" * (role == "pull")
            needs: list[pulumi.Resource] = []
            if role == "main":
                claims = self._cluster.claims(self._workload, self.known)
                if self.known.code_is_large:
                    self.own(
                        schema.CodeMapInputs, self._code | {"volume": volume_for(self._workload, self.known)}, claims
                    )
                needs = [*self._made, *after, *claims]
                self.data = self._cluster.data(self._workload, self.known, needs)
                needs = [*needs, *self.data.values()]
                manifest["metadata"]["annotations"] |= annotations_for_policies(self._workload)
            made[role] = self._cluster.declare(
                name, manifest, pulumi.ResourceOptions(parent=self._parent, depends_on=needs)
            )
            self._deletable += [ownership.address(manifest)] * (manifest["kind"] != "PersistentVolumeClaim")
        self._made += made.values()
        return made

    def own(
        self, kind: type[Inputs], inputs: Mapping[str, Any], also_after: Sequence[pulumi.Resource] = ()
    ) -> PluginResource:
        """Declares a resource of our plugin, which depends on all that was declared before."""
        place, after = self._cluster.place, [*self._made, *also_after] or [self._cluster.api_server]
        guarded = {"objects": list(self._deletable)} if "objects" in kind.model_fields else {}
        options = pulumi.ResourceOptions(parent=self._parent, depends_on=after, provider=self._cluster.provider)
        self._made.append(
            made := PluginResource(self._workload.full_name, kind, place | guarded | dict(inputs), options)
        )
        return made

"""A namespace of a Kubernetes cluster. Its SDK is slow to import, so only this file does, and late."""

import os
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import pulumi

from gpuyard.backends.kubernetes import container, names, preflight
from gpuyard.backends.kubernetes.kubectl import Kubectl
from gpuyard.backends.kubernetes.manifests import Known, Manifest
from gpuyard.findings import Finding
from gpuyard.plan.model import Job, Server
from gpuyard.provider.schema import ApiServerInputs, ApiServerState
from gpuyard.resources.cluster import ClusterResources, DeclaredJob, Shared
from gpuyard.resources.kubernetes_server import ServerObjects
from gpuyard.resources.plugin import PluginResource, Provider
from gpuyard.spec.cluster import Cluster
from gpuyard.spec.stack import Entry


class KubernetesCluster(ClusterResources):
    def __init__(self, cluster: Entry[Cluster], shared: Shared) -> None:
        super().__init__(cluster, shared)
        self.context = cluster.spec.context
        self.namespace = cluster.spec.namespace or Kubectl(self.context).resolved_namespace()
        self.retired: list[str] = []

    def job(self, job: Job, parent: pulumi.Resource, parent_runs: Sequence[pulumi.Output[str]]) -> DeclaredJob:
        raise NotImplementedError

    def server(self, server: Server, parent: pulumi.Resource) -> str | None:
        ServerObjects(server, self, parent)
        return names.url(server)

    def survey(self) -> list[Finding]:
        plan, registries = self.shared.plan, self.shared.registries
        servers = [
            (
                s,
                Known(
                    self.namespace, "", dict.fromkeys(container.secret_names(s), ""), registries.pull_config(s.image)
                ),
            )
            for s in plan.servers
            if s.cluster.name == self.name
        ]
        found = preflight.survey(Kubectl(self.context, self.namespace), plan, servers)
        self.retired = found.retired
        return found.findings

    @cached_property
    def provider(self) -> Provider:
        return Provider(self.name, context=self.context)

    @cached_property
    def _kubernetes(self) -> pulumi.ProviderResource:
        import pulumi_kubernetes

        options = pulumi.ResourceOptions(provider=self.provider)
        api_server = PluginResource(self.name, (ApiServerInputs, ApiServerState), {}, options)
        # The SDK would copy this machine's KUBECONFIG into the state. The plugin reads the variable itself.
        kubeconfig = os.environ.pop("KUBECONFIG", None)
        # The identifier makes a renamed context an update, and `api_server` refuses one that leads elsewhere.
        provider = pulumi_kubernetes.Provider(
            self.name,
            context=self.context,
            cluster_identifier="gpuyard",
            opts=pulumi.ResourceOptions(depends_on=[api_server]),
        )
        if kubeconfig is not None:
            os.environ["KUBECONFIG"] = kubeconfig
        return provider

    def declare(
        self, name: str, manifest: Manifest, parent: pulumi.Resource, after: Sequence[pulumi.Resource] = ()
    ) -> Any:
        import pulumi_kubernetes as k8s

        kind = manifest["kind"]
        is_volume = kind == "PersistentVolumeClaim"
        opts = pulumi.ResourceOptions(
            parent=parent,
            provider=self._kubernetes,
            depends_on=after,
            retain_on_delete=is_volume or None,
            # Names are fixed, so a replacement that was made first would be deleted as the old one.
            delete_before_replace=True,
            # The class of an existing volume can't change; a new `storage_class` is for new volumes.
            ignore_changes=["spec.storageClassName"] if is_volume else None,
        )
        metadata = manifest["metadata"]
        if kind == "Secret":
            return k8s.core.v1.Secret(
                name, metadata=metadata, type=manifest["type"], string_data=manifest["stringData"], opts=opts
            )
        if kind == "HTTPRoute":
            return k8s.apiextensions.CustomResource(
                name, manifest["apiVersion"], kind, manifest["spec"], metadata, opts
            )
        modules: Mapping[str, Any] = {
            "v1": k8s.core.v1,
            "apps/v1": k8s.apps.v1,
            "networking.k8s.io/v1": k8s.networking.v1,
        }
        return getattr(modules[manifest["apiVersion"]], kind)(name, metadata=metadata, spec=manifest["spec"], opts=opts)

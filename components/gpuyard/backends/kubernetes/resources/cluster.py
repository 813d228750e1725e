"""A namespace of a Kubernetes cluster. Its SDK is slow to import, so only this file does, and late."""

import os
import re
from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import cache, cached_property
from typing import Any

import pulumi

from gpuyard.backends.kubernetes import (
    checks,
    enforcement,
    job_manifests,
    leftovers,
    manifests,
    names,
    objects,
    ownership,
    preflight,
    preview_admission,
)
from gpuyard.backends.kubernetes.cluster import KubernetesCluster
from gpuyard.backends.kubernetes.kubectl import Kubectl
from gpuyard.backends.kubernetes.objects import Known, Manifest
from gpuyard.backends.kubernetes.resources.job import declare_job
from gpuyard.backends.kubernetes.resources.server import declare_server
from gpuyard.findings import Finding
from gpuyard.plan.left_out import is_offline, left_out
from gpuyard.plan.model import AnyWorkload, Job, Server
from gpuyard.provider.schema import ApiServerInputs, CodeTidyInputs, JobNamespace, KubernetesDataInputs
from gpuyard.resources.cluster import ClusterResources, DeclaredJob, Shared
from gpuyard.resources.plugin import PluginResource, Provider
from gpuyard.spec.cluster import Cluster
from gpuyard.spec.stack import Entry


def _place(context: str | None, namespace: str | None) -> Hashable:
    kubectl = Kubectl(context, namespace)
    return kubectl.server(), kubectl.resolved_namespace()


class KubernetesResources(ClusterResources):
    def __init__(self, cluster: Entry[Cluster], shared: Shared) -> None:
        super().__init__(cluster, shared)
        spec = cluster.spec.as_a(KubernetesCluster)
        self.context = spec.context
        self.namespace = spec.namespace or ("default" if is_offline() else Kubectl(self.context).resolved_namespace())
        self.place = {"namespace": self.namespace, "stack_label": names.stack_label(shared.plan.identity)}
        self.seen = preflight.LiveNamespace()
        self.users_of_code: list[pulumi.Resource] = []
        self._workloads = shared.plan.workloads_of(self.name)
        self._rules = enforcement.manifests_of(spec, shared.plan.identity, self.namespace) if spec.enforce else []
        self._claims: dict[str, pulumi.Resource] = {}
        self._data: dict[str, PluginResource] = {}
        self._results: pulumi.Resource | None = None

    def where_runs_pull(self) -> JobNamespace:
        return JobNamespace(context=self.context, **self.place)

    def job(self, job: Job, parent: pulumi.Resource, parent_runs: Sequence[pulumi.Output[str]]) -> DeclaredJob:
        return declare_job(job, self, parent, parent_runs)

    def server(self, server: Server, parent: pulumi.Resource) -> str | None:
        declare_server(server, self, parent)
        return names.url(server)

    def finish(self) -> None:
        for manifest in self._rules:
            self.declare(self.name, manifest, self._renamed())
        if any(workload.spec.code or workload.request.kind == "job" for workload in self._workloads):
            plan = self.shared.plan
            inputs = self.place | {"keep": leftovers.declared_in(plan, self.shared.artifacts)}
            options = self._renamed(provider=self.provider, depends_on=self.users_of_code)
            PluginResource(self.name, CodeTidyInputs, inputs, options)

    def results(self, job: Job) -> pulumi.Resource:
        if self._results is None:
            self._results = self.declare(self.name, job_manifests.results_claim(job, self.namespace), self._renamed())
        return self._results

    def claims(self, workload: AnyWorkload, known: Known) -> list[pulumi.Resource]:
        wanted = {each["metadata"]["name"]: each for each in objects.made_claims(workload, known)}
        for name in wanted.keys() - self._claims.keys():
            aliases = [pulumi.Alias(name=f"{name}@{former}") for former in self._former_names]
            self._claims[name] = self.declare(
                f"{name}@{self.name}", wanted[name], pulumi.ResourceOptions(aliases=aliases)
            )
        return [self._claims[name] for name in wanted]

    def data(self, workload: AnyWorkload, known: Known, after: Sequence[pulumi.Resource]) -> dict[str, PluginResource]:
        """Each data set is declared once, and filled from a pod like that of the first workload that has it."""
        for each, link in zip(workload.data, self.shared.artifacts.data(workload), strict=True):
            if each.name not in self._data:
                from gpuyard.backends.kubernetes.data_pods import inputs_for

                inputs = (
                    inputs_for(each, workload, known, self.shared.artifacts) | self.shared.data[each.name] | self.place
                )
                options = pulumi.ResourceOptions(provider=self.provider, depends_on=[self.api_server, *after])
                self._data[each.name] = PluginResource(
                    f"{link.name}@{self.name}", KubernetesDataInputs, inputs, options
                )
        return {each.name: self._data[each.name] for each in workload.data}

    def survey(self) -> list[Finding]:
        plan = self.shared.plan

        def known(workload: AnyWorkload) -> Known:
            login = self.shared.registries.pull_config(workload.image)
            stand_ins = objects.stand_ins(workload, self.shared.artifacts)
            return replace(stand_ins, namespace=self.namespace, pull_config=login)

        declared: list[tuple[AnyWorkload, Manifest]] = []
        for server in (server for server in plan.servers if server.cluster.name == self.name):
            declared += [(server, manifest) for manifest in manifests.every_object(server, known(server))]
        for job in (job for job in plan.jobs if job.cluster.name == self.name):
            declared += [
                (job, manifest)
                for manifest in job_manifests.every_object(
                    job, known(job), job_manifests.versions_of(job, self.shared.artifacts)
                )
            ]
        kubectl, cluster = Kubectl(self.context, self.namespace), plan.stack.clusters[self.name]
        if declared:
            self.seen = preflight.survey(kubectl, plan, declared)
            servers = [(server, known(server)) for server in plan.servers if server.cluster.name == self.name]
            self.seen.findings += preview_admission.findings(kubectl, self.seen, servers, declared)
        theirs = ownership.foreign(
            ownership.existing(kubectl, list(map(ownership.address, self._rules))), self.place["stack_label"]
        )
        if theirs:
            cause = f"cluster `{self.name}`: {ownership.describe(theirs)}. It was left alone."
            self.seen.findings.append(
                cluster.origin.at("enforce").error("not-ours", cause, "Let one stack `enforce` a namespace's rules.")
            )
        return [*self._overlaps(), *self.seen.findings]

    def _overlaps(self) -> list[Finding]:
        """Two contexts can lead to one namespace, which only the kubeconfig tells."""
        everywhere = [w for w in self.shared.plan.workloads if isinstance(w.cluster.spec, KubernetesCluster)]
        counts = Counter(workload.name for workload in everywhere)
        twins = [workload for workload in everywhere if counts[workload.name] > 1]
        if not twins or twins[0].cluster.name != self.name:
            return []
        place = cache(_place)
        return list(checks.twice_in_a_namespace(twins, lambda cluster: place(cluster.context, cluster.namespace)))

    def aliases(self, workload: AnyWorkload) -> list[pulumi.Alias]:
        """Without an alias, Pulumi would adopt a renamed cluster's objects and then delete them as the old name's."""
        former = self.seen.clusters.get(workload.name, set()) - self._clusters_by_workload[workload.name]
        return [pulumi.Alias(name=f"{workload.name}@{name}") for name in sorted(former)]

    @cached_property
    def _clusters_by_workload(self) -> dict[str, set[str]]:
        found: dict[str, set[str]] = {}
        for workload in self.shared.plan.workloads:
            found.setdefault(workload.name, set()).add(workload.cluster.name)
        return found

    @cached_property
    def _former_names(self) -> list[str]:
        """If a cluster was split in two, only the first of them gets the former name as an alias."""
        labelled = {name for each in self.seen.clusters.values() for name in each}
        former = labelled - self.shared.plan.stack.clusters.keys() - self.shared.taken_names
        self.shared.taken_names.update(former)
        return sorted(former)

    def _renamed(self, **options: Any) -> pulumi.ResourceOptions:
        """Gives a resource the cluster's former names as aliases, or a rename would replace every object."""
        aliases = [pulumi.Alias(name=name) for name in self._former_names]
        return pulumi.ResourceOptions(aliases=aliases, **options)

    @cached_property
    def provider(self) -> Provider:
        return Provider(self.name, self._renamed(), context=self.context)

    @cached_property
    def api_server(self) -> pulumi.Resource:
        inputs = self.place | {"fingerprint": self.shared.plan.identity.fingerprint}
        options = self._renamed(provider=self.provider)
        return PluginResource(self.name, ApiServerInputs, inputs, options)

    @cached_property
    def _kubernetes(self) -> pulumi.ProviderResource:
        import pulumi_kubernetes

        # The SDK would copy this machine's KUBECONFIG into the state. The plugin reads the variable itself.
        kubeconfig = os.environ.pop("KUBECONFIG", None)
        # The identifier makes a renamed context an update, and `api_server` refuses one that leads elsewhere.
        provider = pulumi_kubernetes.Provider(
            self.name,
            context=self.context,
            cluster_identifier="gpuyard",
            opts=self._renamed(depends_on=[] if self.name in left_out() else [self.api_server]),
        )
        if kubeconfig is not None:
            os.environ["KUBECONFIG"] = kubeconfig
        return provider

    def declare(self, name: str, manifest: Manifest, options: pulumi.ResourceOptions) -> Any:
        import pulumi_kubernetes as k8s

        kind = manifest["kind"]
        is_volume = kind == "PersistentVolumeClaim"
        is_for_runs = ownership.label(manifest, names.ROLE_LABEL) == names.SUPPORT_ROLE
        opts = pulumi.ResourceOptions(
            provider=self._kubernetes,
            retain_on_delete=is_volume or is_for_runs or None,
            # Names are fixed, so a replacement that was made first would be deleted as the old one.
            delete_before_replace=True,
            # The class of an existing volume can't change; a new `storage_class` is for new volumes.
            ignore_changes=["spec.storageClassName"] if is_volume else None,
        ).merge(options)
        if kind == "HTTPRoute":
            return k8s.apiextensions.CustomResource(
                name, manifest["apiVersion"], kind, manifest["spec"], manifest["metadata"], opts
            )
        group = manifest["apiVersion"].rpartition("/")[0].partition(".")[0] or "core"
        fields = {re.sub("([A-Z])", r"_\1", key).lower(): value for key, value in manifest.items()}
        return getattr(getattr(k8s, group).v1, kind)(name, opts=opts, **fields)

"""A cluster of hosts. Each has a provider of its own, so one that leaves the list can still be cleaned."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from functools import cached_property, partial

import pulumi

from gpuyard.backends.hosts import checks, format_1, placement, script
from gpuyard.backends.hosts.cluster import HostKeys, HostsCluster
from gpuyard.backends.hosts.host import Machine, login_of
from gpuyard.backends.hosts.server_control import probe_of
from gpuyard.execution import layout
from gpuyard.execution.in_container import secrets_file
from gpuyard.execution.servers import TOKEN_VARIABLE, secret_names
from gpuyard.execution.tags import run_key
from gpuyard.execution.version import declared_version
from gpuyard.findings import Finding, GpuyardError
from gpuyard.plan.model import AnyWorkload, Job, Recipe, Server
from gpuyard.provider import schema
from gpuyard.remote.threads import side_by_side
from gpuyard.resources.cluster import ClusterResources, DeclaredJob, version_of, versions
from gpuyard.resources.folder import Folder
from gpuyard.resources.plugin import PluginResource, Provider
from gpuyard.resources.secrets import as_secret_file
from gpuyard.spec import workloads


class HostsResources(ClusterResources):
    spec: HostsCluster

    _unfit: frozenset[str] = frozenset()

    def survey(self) -> list[Finding]:
        """A host that is only a second choice is left out with a warning if it can't serve."""
        plan = self.shared.plan
        spare = {each.spec.hosts[0] for job in plan.workloads_of(self.name) for each in placement.on_other_hosts(job)}
        hosts = [
            host for host in self.spec.hosts if host.name in spare and not checks.workloads_on(plan, self.name, host)
        ]
        reasons = dict(zip((host.name for host in hosts), side_by_side(hosts, self._why_unfit), strict=True))
        self._unfit = frozenset(name for name, error in reasons.items() if error)
        origin = plan.stack.clusters[self.name].origin.at("hosts")
        return [origin.warning("spare-host", f"No run goes to {n}. {e.cause}", e.fix) for n, e in reasons.items() if e]

    def _why_unfit(self, host: HostKeys) -> GpuyardError | None:
        try:
            survey = (machine := Machine.of(self.spec, host)).survey()
            owner = machine.transport.run_short(f"cat {machine.mark_of_host()}").text.strip()
        except GpuyardError as error:
            return error
        if owner not in ("", survey.hostname):
            return GpuyardError(f"It shares its folder with {owner}.", "Give each host a `dir` of its own.")
        return (
            None
            if survey.has_gpus
            else machine.runtime.without_gpus(host.name, machine.gpu_kind, host.gpus is not None)
        )

    def _elsewhere(self, workload: AnyWorkload) -> list[Job]:
        return [each for each in placement.on_other_hosts(workload) if each.spec.hosts[0] not in self._unfit]

    @cached_property
    def _folders(self) -> dict[str, Folder]:
        """Only a host that has a workload gets a folder."""
        here = {host.name: checks.workloads_on(self.shared.plan, self.name, host) for host in self.spec.hosts}
        used = {each.spec.hosts[0] for job in self.shared.plan.workloads_of(self.name) for each in self._elsewhere(job)}
        hosts = (host for host in self.spec.hosts if here[host.name] or host.name in used)
        return {host.name: self._folder(host, here[host.name]) for host in hosts}

    def _folder(self, host: HostKeys, here: Sequence[AnyWorkload]) -> Folder:
        name, registries = f"{self.name}/{host.name}", self.shared.registries
        login = json.dumps(asdict(login_of(self.spec, host)))
        provider = Provider(
            name,
            kind=self.spec.kind,
            # The path of a key is this machine's, so it stays out of the plain state.
            login=pulumi.Output.secret(login) if host.key else login,
            registries=registries.setting() if registries.access else None,
        )
        asks = checks.gpu_needs_of(here)
        limits = {"cpu": any(w.request.cpus for w in here), "memory": any(w.request.memory_mib for w in here)}
        inputs = {
            "name": host.name,
            "host": host.login,
            "dir": host.dir or self.spec.dir,
            "address": host.address,
            "gpus": None if host.gpus is None else list(host.gpus),
            "gpu_kind": self.spec.gpu_resource,
            "asks": [{"subject": ask.subject, "gpus": ask.gpus, "is_job": ask.is_job} for ask in asks],
            "lines": [{"file": ask.file, "line": ask.line} for ask in asks],
            "has_peers": any(w.request.kind == "job" and w.request.nodes > 1 for w in here),
            "limits": [controller for controller, is_used in limits.items() if is_used],
        }
        return Folder(name, self.shared, provider, schema.MachineInputs, inputs)

    def _facts(self, workload: AnyWorkload) -> pulumi.Output[list[placement.Facts]]:
        outputs = (self._folders[host.name].resource.output("facts") for host in placement.hosts_of(workload))
        return pulumi.Output.all(*outputs).apply(lambda found: list(map(placement.Facts.from_state, found)))

    def _scripts(
        self, workload: AnyWorkload, parent: pulumi.Resource, secrets: pulumi.Output[str], *after: pulumi.Resource
    ) -> list[tuple[Folder, PluginResource]]:
        """Declares its script on each of its hosts, and returns each with its folder."""
        needs, facts, made = self.shared.artifacts.of(workload), self._facts(workload), []
        image = list(after)
        has_one_builder = isinstance(workload.image, Recipe) and workload.image.spec.build_on
        for rank, host in enumerate(placement.hosts_of(workload)):
            folder = self._folders[host.name]
            # The builder builds it once, for the first host, so the other hosts wait for that.
            image = folder.artifact(needs.image, workload, image if has_one_builder else [])
            text = facts.apply(partial(script.render, workload, needs, rank=rank))
            made.append((folder, folder.script(workload, text, secrets, parent)))
        return made

    def _versions(
        self, workload: AnyWorkload, rank: int, *parent_runs: pulumi.Output[str]
    ) -> dict[str, pulumi.Output[str]]:
        artifacts, hosts, spec = self.shared.artifacts, placement.hosts_of(workload), workload.spec

        def declared(facts: Sequence[placement.Facts]) -> str:
            if not isinstance(spec, workloads.Server):
                return declared_version(
                    workload, artifacts, [(host.env, host.devices) for host in hosts], facts[0].folder
                )
            # A container keeps what its host had when it was made, so a server also follows that.
            own, peers = facts[rank], [each.address for each in facts if spec.nodes > 1]
            reach = (placement.port_of(workload, rank), placement.is_public(spec), peers)
            volume = spec.storage and (spec.storage.of or workload.name)
            host = (hosts[rank].env, hosts[rank].devices, own.folder, own.gpus, own.limits)
            return declared_version(workload, artifacts, host, reach, volume)

        first_needs = artifacts.of_format_1.of(workload)
        former = self._facts(workload).apply(partial(format_1.render, workload, first_needs, rank=rank))
        return versions(self._facts(workload).apply(declared), former, *parent_runs)

    def job(self, job: Job, parent: pulumi.Resource, parent_runs: Sequence[pulumi.Output[str]]) -> DeclaredJob:
        secrets = as_secret_file(job.secret_values(self.shared.secrets))
        made = self._scripts(job, parent, secrets)
        for elsewhere in self._elsewhere(job):
            self._scripts(elsewhere, parent, secrets, made[0][1])
        first, run = made[0][0], None
        if job.spec.submit == "on-change":
            inputs = {
                "folder": first.path,
                "job": job.name,
                "stack": str(job.identity),
                "declaration": first.declaration(job),
                **self._versions(job, 0, *parent_runs),
                "after": {name: run_key(job.identity, name) for name in job.spec.after},
                "key": run_key(job.identity, job.name),
                "hosts": [host.name for host in placement.hosts_of(job)],
            }
            options = pulumi.ResourceOptions(
                parent=parent, provider=self._of_all_hosts, depends_on=[file for _, file in made]
            )
            run = PluginResource(job.full_name, schema.RunInputs, inputs, options).output("run")
        return DeclaredJob(pulumi.Output.concat(first.path, "/", layout.script(job.name)), run)

    @cached_property
    def _of_all_hosts(self) -> Provider:
        keys = self.spec.changed_keys("hosts", "jump", "transport", "kerberos", "dir", "kind")
        return Provider(self.name, kind=self.spec.kind, podman=pulumi.Output.secret(json.dumps(keys)))

    def server(self, server: Server, parent: pulumi.Resource) -> pulumi.Input[str] | None:
        hosts = placement.hosts_of(server)
        values: dict[str, pulumi.Input[str]] = {**server.secret_values(self.shared.secrets)}
        if TOKEN_VARIABLE in secret_names(server) and TOKEN_VARIABLE not in values:
            options = pulumi.ResourceOptions(parent=parent, provider=self._folders[hosts[0].name].provider)
            token = PluginResource(server.full_name, schema.TokenInputs, {}, options)
            values[TOKEN_VARIABLE] = token.output("value")
        secrets: pulumi.Output[str] = pulumi.Output.secret(
            pulumi.Output.all(**values).apply(secrets_file) if values else ""
        )
        for rank, (folder, file) in enumerate(self._scripts(server, parent, secrets)):
            neighbours = checks.workloads_on(self.shared.plan, self.name, hosts[rank])
            inputs = folder.place | {
                "fingerprint": server.identity.fingerprint,
                "workload": server.name,
                "name": placement.container_name(server, rank),
                **self._versions(server, rank),
                "secrets_version": version_of(secrets) if values else "",
                "probe": {key: value for key, value in asdict(probe_of(server, rank)).items() if value},
                "declared": [placement.container_name(w, placement.hosts_of(w).index(hosts[rank])) for w in neighbours],
                "timeout_s": server.spec.start_timeout,
            }
            container = folder.declare(f"{server.name}@{folder.name}", schema.ContainerInputs, inputs, parent, [file])
            folder.before_tidying.append(container)
        if not hosts or not placement.is_public(server.spec):
            return None
        return self._facts(server).apply(lambda facts: f"http://{facts[0].address}:{server.spec.port}/")

    def finish(self) -> None:
        for folder in self._folders.values():
            folder.tidy()

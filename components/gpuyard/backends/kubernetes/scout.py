"""Looking at what a job would meet in its namespace: a dry run, the live quota, and a small pod."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from gpuyard.backends.kubernetes import job_container, job_manifests, names, run_manifests, temporary_pods
from gpuyard.backends.kubernetes.cluster import KubernetesCluster
from gpuyard.backends.kubernetes.kubectl import KubernetesObject
from gpuyard.backends.kubernetes.objects import Known, without_blanks
from gpuyard.backends.kubernetes.quantities import parse_quantity
from gpuyard.backends.kubernetes.runs import Runs
from gpuyard.findings import Finding, GpuyardError
from gpuyard.interfaces.scout import Outlook, Scout
from gpuyard.plan.model import Job
from gpuyard.remote.transport import UnreachableError

_PATIENCE_S = 30


class PodScout(Scout):
    def __init__(self, job: Job, runs: Runs, known: Known) -> None:
        super().__init__(job)
        self.runs, self.known = runs, known

    def _pod(self, job: Job) -> KubernetesObject:
        return dict(
            without_blanks(
                job_manifests.pod_of(replace(job, spec=job.spec.model_copy(update={"code": None})), self.known)
            )
        )

    def outlook(self) -> Outlook:
        pod, found = self._pod(self.job), Outlook()
        asked, gpu = pod["containers"][0].get("resources", {}), self.job.on(KubernetesCluster).gpu_resource
        for quota in self._quotas():
            hard, used = (quota.get("status", {}).get(key, {}) for key in ("hard", "used"))
            for name, most in hard.items():
                side, _, resource = (
                    name.partition(".") if name.startswith(("requests.", "limits.")) else ("requests", "", name)
                )
                need = parse_quantity(str(asked.get(side, {}).get(resource, 0))) * self.job.request.nodes
                free = parse_quantity(most) - parse_quantity(used.get(name, "0"))
                if resource == gpu:
                    found.free_gpus = int(max(min(free, free if found.free_gpus is None else found.free_gpus), 0))
                if need > parse_quantity(most):
                    cause = f"{self.job.subject} needs more {name} than the quota's {most}, so it would never start."
                    key = {gpu: "gpus", "cpu": "cpus"}.get(resource, "memory")
                    found.findings.append(self.job.origin.at(key).error("quota", cause, "Ask for less."))
                elif need and need > free:
                    cause = f"{self.job.subject} will wait: {used[name]} of the quota's {most} {name} are taken."
                    found.findings.append(self.job.origin.warning("busy", cause, "See `gpuyard status`."))
        found.findings += () if found.findings else self._dry_run(pod)
        return found

    def _quotas(self) -> list[KubernetesObject]:
        """A user may lack the right to see them. Whether one with scopes counts this pod is the dry run's to say."""
        with suppress(GpuyardError):
            return [each for each in self.runs.kubectl.get("resourcequotas") if each["spec"].keys() == {"hard"}]
        return []

    def _dry_run(self, pod: KubernetesObject) -> Iterator[Finding]:
        manifest = {"apiVersion": "v1", "kind": "Pod", "metadata": {"generateName": "preflight-"}, "spec": pod}
        try:
            self.runs.kubectl.run(
                "create", "--dry-run=server", "--validate=false", "--filename=-", feed=json.dumps(manifest)
            )
        except UnreachableError:
            raise
        except GpuyardError as refusal:
            # A Job's pod is made by its controller, which has other rights, and some sites restrict only bare pods.
            is_certain = any(
                sign in refusal.cause for sign in ("usage per", "PodSecurity", "must specify", "is invalid")
            )
            if "cannot create resource" not in refusal.cause:
                cause = f"{self.job.subject}: its pod was refused in a dry run. {refusal.cause}"
                yield self.job.origin.finding(
                    "refused", "error" if is_certain else "warning", cause, "Change what it names."
                )

    def inside(self, probe: Job) -> str:
        like = self._pod(
            replace(probe, data=self.job.data, spec=probe.spec.model_copy(update={"output": self.job.spec.output}))
        )
        pod, own = run_manifests.helper_pod(like, None, ["/bin/sh", "-c", temporary_pods.STAY]), like["containers"][0]
        pod["containers"][0]["env"] += [each for each in own["env"] if "value" in each]
        pod["containers"][0]["volumeMounts"], pod["volumes"] = own.get("volumeMounts", []), like.get("volumes", [])
        script = job_container.entered(
            replace(probe, spec=probe.spec.model_copy(update={"workdir": "/"})), str(probe.spec.run)
        )
        with temporary_pods.reached(self.runs, names.object_name(probe), pod, _PATIENCE_S) as transport:
            return transport.run_short(f"({script}\n) 2>&1 </dev/null").text

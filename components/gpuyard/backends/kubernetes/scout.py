"""Looking at what a job would meet in its namespace: a dry run, the live quota, and a small pod."""

from dataclasses import replace

from gpuyard.backends.kubernetes import admission, job_container, job_manifests, names, run_manifests, temporary_pods
from gpuyard.backends.kubernetes.cluster import KubernetesCluster
from gpuyard.backends.kubernetes.kubectl import KubernetesObject
from gpuyard.backends.kubernetes.objects import Known, without_blanks
from gpuyard.backends.kubernetes.quantities import parse_quantity
from gpuyard.backends.kubernetes.runs import Runs
from gpuyard.interfaces.scout import Outlook, Scout
from gpuyard.plan.model import Job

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
        template = {"kind": "Job", "spec": {"template": {"spec": self._pod(self.job)}}}
        pod, found = admission.fitted(self.runs.kubectl, template)[0]["spec"]["template"]["spec"], Outlook()
        gpu = self.job.on(KubernetesCluster).gpu_resource
        for quota in admission.quotas(self.runs.kubectl):
            hard, used = (quota.get("status", {}).get(key, {}) for key in ("hard", "used"))
            for name, most in hard.items():
                resource = name.removeprefix("requests.").removeprefix("limits.")
                need = admission.taken_by(pod, name) * self.job.request.nodes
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
        for refusal in admission.refusals(self.runs.kubectl, {"job": pod}).values():
            cause, is_certain = (
                f"{self.job.subject}: its pod was refused in a dry run. {refusal}",
                admission.is_certain(refusal),
            )
            found.findings.append(
                self.job.origin.finding("refused", "error" if is_certain else "warning", cause, "Change what it names.")
            )
        return found

    def inside(self, probe: Job) -> str:
        like = self._pod(
            replace(probe, data=self.job.data, spec=probe.spec.model_copy(update={"output": self.job.spec.output}))
        )
        pod, own = run_manifests.helper_pod(like, None, ["/bin/sh", "-c", temporary_pods.STAY]), like["containers"][0]
        pod["containers"][0]["env"] += [each for each in own["env"] if "value" in each]
        pod["containers"][0] |= {key: own[key] for key in ("envFrom",) if key in own}
        pod["containers"][0]["volumeMounts"], pod["volumes"] = own.get("volumeMounts", []), like.get("volumes", [])
        script = job_container.entered(
            replace(probe, spec=probe.spec.model_copy(update={"workdir": "/"})), str(probe.spec.run)
        )
        with temporary_pods.reached(self.runs, names.object_name(probe), pod, _PATIENCE_S) as transport:
            return transport.run_short(f"({script}\n) 2>&1 </dev/null").text

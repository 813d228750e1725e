"""The objects of one run, made from the CronJob: an Indexed Job for each point, and a gate if they must wait."""

import json
import re
from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import replace

from gpuyard.backends.kubernetes import container, names, objects
from gpuyard.backends.kubernetes.conforming import HELPER_AMOUNTS
from gpuyard.backends.kubernetes.job_container import NOTES, RESULTS
from gpuyard.backends.kubernetes.objects import Manifest
from gpuyard.backends.kubernetes.pod_agent import HELD, PARENT_FAILED_STATUS
from gpuyard.backends.kubernetes.recipe import Recipe
from gpuyard.execution.launch import Launch
from gpuyard.execution.run import Run
from gpuyard.execution.tags import owner_mark

POINTS_ANNOTATION = "gpuyard/points"
SUBMITTED_ANNOTATION = "gpuyard/submitted-version"
OUTPUT_ANNOTATION = "gpuyard/output"
WAITS_ANNOTATION = "gpuyard/waits-for"


def needs_gate(cron_job: Manifest, has_live_parents: bool) -> bool:
    """A run needs a gate to wait for its parents, to cap its points, or if multi-node points would compete."""
    template, recipe = cron_job["spec"]["jobTemplate"], Recipe.of(cron_job)
    compete = recipe.points > 1 and template["spec"]["completions"] > 1
    is_capped = recipe.points > (recipe.max_parallel or recipe.points)
    return has_live_parents or is_capped or (compete and names.QUEUE_LABEL not in template["metadata"]["labels"])


def pod_of(cron_job: Manifest) -> Manifest:
    return dict(cron_job["spec"]["jobTemplate"]["spec"]["template"]["spec"])


def output_of(cron_job: Manifest, run: int, launch: Launch) -> str:
    shared, own = Recipe.of(cron_job).output, f"{launch.name}@{run}"
    if launch.resumes and launch.resumes.output:
        return launch.resumes.output
    if not launch.is_own:
        return shared
    return f"{RESULTS}/{own}" if shared == f"{RESULTS}/{launch.name}" else f"{shared}/{own}"


def records_folder(cron_job: Manifest) -> str:
    """A run's notes and measurements are on the volume that has its results, beside those if they can be."""
    output, mounts = Recipe.of(cron_job).output, pod_of(cron_job)["containers"][0]["volumeMounts"]
    is_all_of_it = any(mount["mountPath"] == output for mount in mounts)
    return f"{output if is_all_of_it else output.rpartition('/')[0]}/{NOTES}"


def _of_the_run(cron_job: Manifest, launch: Launch, parents: Sequence[Run]) -> dict[str, str]:
    signature = f"{owner_mark(launch.declaration.stack)} {launch.token} {Recipe.of(cron_job).points}"
    found = {"GPUYARD_RECORDS": records_folder(cron_job), "GPUYARD_SIGNATURE": signature}
    found |= {"GPUYARD_RESUMES": launch.resumes.id} if launch.resumes else {}
    # A parent of its own name is its rehearsal.
    for parent in (each for each in reversed(parents) if each.name != launch.name):
        name = re.sub(r"[^A-Z0-9]", "_", parent.name.upper())
        found["PARENT_OUTPUT_DIR"] = found[f"OUTPUT_DIR_OF_{name}"] = parent.output or f"{RESULTS}/{parent.name}"
    return found


def points(cron_job: Manifest, run: int, held: bool, launch: Launch, parents: Sequence[Run]) -> list[Manifest]:
    """Returns a Job for each point. A `held` Job has no pod and is in no queue until the gate releases it."""
    declared, made = Recipe.of(cron_job), []
    recipe, more = replace(declared, output=output_of(cron_job, run, launch)), _of_the_run(cron_job, launch, parents)
    for point in range(recipe.points):
        job: Manifest = {"apiVersion": "batch/v1", "kind": "Job", **deepcopy(cron_job["spec"]["jobTemplate"])}
        metadata = job["metadata"]
        metadata["name"] = f"{cron_job['metadata']['name']}-run{run}" + f"p{point}" * (recipe.points > 1)
        metadata["labels"] |= {names.RUN_LABEL: str(run), names.POINT_LABEL: str(point)}
        metadata["annotations"] = {
            POINTS_ANNOTATION: str(recipe.points),
            SUBMITTED_ANNOTATION: launch.token,
            OUTPUT_ANNOTATION: recipe.output,
        }
        job["spec"]["template"]["metadata"]["labels"][names.RUN_LABEL] = str(run)
        if held:
            hold(job)
        own = more | ({"GPUYARD_POINT": str(point)} if recipe.axes or recipe.array else {})
        _set_variables(job["spec"]["template"]["spec"], recipe.variables(point) | {"RUN_ID": str(run)}, own, declared)
        made.append(job)
    return made


def hold(job: Manifest) -> None:
    metadata = job["metadata"]
    queue = metadata["labels"].get(names.QUEUE_LABEL)
    metadata.setdefault("annotations", {}).update({"gpuyard/queue": queue} if queue else {})
    metadata["labels"][names.QUEUE_LABEL], job["spec"]["suspend"] = HELD, True


def _set_variables(spec: Manifest, values: Mapping[str, str], more: Mapping[str, str], recipe: Recipe) -> None:
    for each in (*spec.get("initContainers", []), *spec["containers"]):
        if each["name"] not in names.OUR_CONTAINERS:
            continue
        each["env"] = [{"name": name, "value": container.literal(value)} for name, value in more.items()] + [
            {"name": name, "value": container.literal(values[name])} if (name := old["name"]) in values else old
            for old in each["env"]
        ]
        if each.get("workingDir") == recipe.variables(0)["OUTPUT_DIR"]:
            each["workingDir"] = values["OUTPUT_DIR"]


def helper_pod(of: Manifest, image: str | None, command: Sequence[str]) -> Manifest:
    """Returns a small pod with no GPU, secret or volume, which can be scheduled wherever the pod `of` can."""
    kept = ("imagePullSecrets", "nodeSelector", "tolerations", "securityContext", "affinity")
    # Kubernetes gives these tolerations only to a pod that asks for the GPUs, and this one may need the same nodes.
    gpus = [name for name in of["containers"][0].get("resources", {}).get("limits", {}) if "/" in name]
    more = [{"key": name, "operator": "Exists", "effect": "NoSchedule"} for name in gpus]
    of = of | {"tolerations": [*of.get("tolerations", ()), *more]} if more and of.get("nodeSelector") else of
    main = {
        "name": names.CONTAINER,
        "image": image or of["containers"][0]["image"],
        "command": [container.literal(word) for word in command],
        "env": [container.NO_GPUS],
        "resources": HELPER_AMOUNTS,
        "terminationMessagePolicy": "FallbackToLogsOnError",
    }
    own = {"restartPolicy": "Never", "enableServiceLinks": False, "terminationGracePeriodSeconds": 1}
    own["automountServiceAccountToken"] = False
    return {key: of[key] for key in kept if key in of} | own | {"containers": [main]}


def gate(
    cron_job: Manifest,
    own: Sequence[Manifest],
    parents: Mapping[str, Sequence[str]],
    even_if_failed: bool,
    queue: str,
    limits: Mapping[str, object] | None,
) -> list[Manifest]:
    """Returns a Job that waits for the `parents`' Jobs and then starts the run's `own`, which alone it may change."""
    template, first = cron_job["spec"]["jobTemplate"], own[0]["metadata"]
    name = f"{cron_job['metadata']['name']}-run{first['labels'][names.RUN_LABEL]}-gate"
    ours, theirs = [job["metadata"]["name"] for job in own], [job for jobs in parents.values() for job in jobs]
    most = str(Recipe.of(cron_job).max_parallel or len(ours))
    command = container.agent(
        "gate", " ".join(theirs), " ".join(ours), queue, most, "any" if even_if_failed else "ok", json.dumps(limits)
    )
    waiter = helper_pod(template["spec"]["template"]["spec"], Recipe.of(cron_job).helper_image, command)
    waiter |= {"serviceAccountName": name, "automountServiceAccountToken": True}
    labels = {key: first["labels"][key] for key in (names.STACK_LABEL, names.WORKLOAD_LABEL, names.RUN_LABEL)}
    labels[names.ROLE_LABEL] = "gate"
    rules = [
        {"action": "FailJob", "onExitCodes": {"operator": "In", "values": [PARENT_FAILED_STATUS]}},
        # It may wait for days, and its node may be drained meanwhile.
        {"action": "Ignore", "onPodConditions": [{"type": "DisruptionTarget", "status": "True"}]},
    ]
    spec = {
        "backoffLimit": 2,
        "podFailurePolicy": {"rules": rules},
        "template": {"metadata": {"labels": labels}, "spec": waiter},
    }
    rights = [objects.right("get patch", "batch", "jobs", ours)]
    rights += [objects.right("get", "batch", "jobs", theirs)] if theirs else []
    if limits:
        rights += [objects.right("get patch", "", "configmaps", [str(limits["claim"])])]
        rights += [objects.right("get list", "batch", "jobs", []), objects.right("list", "apps", "deployments", [])]
    metadata = {
        "name": name,
        "labels": labels,
        "annotations": {WAITS_ANNOTATION: " and ".join(parents)},
        "ownerReferences": [{"apiVersion": "batch/v1", "kind": "Job", "name": first["name"], "uid": first["uid"]}],
    }
    bodies = [
        *objects.account(name, first["namespace"], rights).values(),
        {"apiVersion": "batch/v1", "kind": "Job", "spec": spec},
    ]
    return [body | {"metadata": metadata} for body in bodies]

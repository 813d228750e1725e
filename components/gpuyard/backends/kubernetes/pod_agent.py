"""What a pod asks of the API server: to start a run when its turn has come, or to stop an idle notebook."""

# This file is copied into pods and run by the image's Python, which may be as old as 3.6.
import http.client
import json
import os
import re
import signal
import ssl
import sys
import time
import urllib.parse
from pathlib import Path
from typing import Any

ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
PARENT_FAILED_STATUS = 3
QUEUE_LABEL = "kueue.x-k8s.io/queue-name"
HELD = "gpuyard-held"
"""No queue has this name. Kueue would put a Job that names none in its default queue, and start it."""
ROOM_ANNOTATION = "gpuyard/waits-for-room"
TURNS_ANNOTATION = "gpuyard/turns"
JOBS = "/apis/batch/v1/{}/jobs"


def ask(path: str, patch: object = None) -> Any:
    """None for what isn't there, or has changed meanwhile. It outlasts an outage, and a right that is being granted."""
    trust, refusals = ssl.create_default_context(cafile=str(ACCOUNT / "ca.crt")), 0
    # Python 3.13 would refuse the certificate authority of some clusters, which kubectl accepts.
    trust.verify_flags &= ~ssl.VERIFY_X509_STRICT
    host, port = os.environ["KUBERNETES_SERVICE_HOST"], int(os.environ["KUBERNETES_SERVICE_PORT"])
    path = path.format(f"namespaces/{(ACCOUNT / 'namespace').read_text()}")
    while True:
        token = (ACCOUNT / "token").read_text()
        headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/merge-patch+json"}
        try:
            server = http.client.HTTPSConnection(host, port, context=trust, timeout=30)
            server.request("PATCH" if patch else "GET", path, json.dumps(patch) if patch else None, headers)
            answer = server.getresponse()
            status, body = answer.status, answer.read().decode()
        except (OSError, http.client.HTTPException) as error:
            status, body = 503, str(error)
        if status in (200, 404, 409):
            return json.loads(body) if status == 200 else None
        print(f"gpuyard: {path}: {body}", flush=True)
        refusals += status < 429
        if refusals > 5:
            sys.exit(1)
        time.sleep(3)


def job(name: str, patch: object = None) -> Any:
    return ask(JOBS + "/" + name, patch)


def outcome(found: Any) -> "str | None":
    met = [each["type"] for each in found["status"].get("conditions", []) if each["status"] == "True"] if found else []
    if "Complete" in met:
        return "succeeded"
    has_failed = not found or "Failed" in met or "gpuyard/cancelled" in found["metadata"].get("annotations", {})
    return "failed" if has_failed else None


def pauses() -> Any:
    pause = 1.0
    while True:
        yield
        time.sleep(pause)
        pause = min(pause * 1.05, 15)


def wait_for(parents: "list[str]", needs_success: bool) -> None:
    for _ in pauses():
        outcomes = {name: outcome(job(name)) for name in parents}
        if needs_success and "failed" in outcomes.values():
            sys.exit(PARENT_FAILED_STATUS)
        # The points of a run whose own gate has failed never start.
        shut = tuple(name[: -len("-gate")] for name in parents if name.endswith("-gate") and outcomes[name] == "failed")
        parents = [name for name in parents if not outcomes[name] and re.sub(r"p\d+$", "", name) not in shut]
        if not parents:
            return


def size_of(quantity: str) -> float:
    number, unit = re.findall(r"^(.*?)(m|[kKMGTPE]i?)?$", str(quantity))[0]
    power = "KMGTPE".find(unit[:1].upper()) + 1 if unit else 0
    return float(number) * (0.001 if unit == "m" else float((1024 if unit.endswith("i") else 1000) ** power))


def share(holder: Any, ceiling: Any) -> float:
    """Returns what a Job or a Deployment takes of a ceiling."""
    spec, metadata = holder["spec"], holder["metadata"]
    queue, pod = (
        metadata.get("annotations", {}).get("gpuyard/queue", metadata["labels"].get(QUEUE_LABEL)),
        spec["template"]["spec"],
    )
    if ceiling["only_queue"] not in (None, queue) or queue in ceiling["exempt_queues"]:
        return 0
    lasting = pod["containers"] + [each for each in pod.get("initContainers", []) if each.get("restartPolicy")]
    amounts = [
        dict(own.get("requests", {}), **own.get("limits", {}))
        for own in (each.get("resources", {}) for each in lasting)
    ]
    count: int = spec.get("replicas", spec.get("parallelism", 1))
    return count * sum(size_of(each.get(name, "0")) for each in amounts for name in ceiling["resources"])


def is_over(found: Any) -> bool:
    return not found or bool(
        outcome(found) and not found["status"].get("active") and not found["status"].get("terminating")
    )


def listed(ask: Any, path: str, **query: str) -> Any:
    """Reads a page at a time, since the gate has little memory."""
    while True:
        page = ask(path + "?" + urllib.parse.urlencode(dict(query, limit="50")))
        yield from page["items"]
        query["continue"] = page["metadata"].get("continue")
        if not query["continue"]:
            return


def holders(ask: Any, stack: str, admitted: "list[str]") -> "tuple[list[Any], list[Any]]":
    """Returns the stack's Deployments, and its Jobs that have been let through and are not over."""
    ours = "gpuyard/stack=" + stack
    started = f"{ours},gpuyard/workload,gpuyard/role!=gate,{QUEUE_LABEL}!={HELD}"
    found = listed(ask, JOBS, labelSelector=started, fieldSelector="status.successful=0")
    jobs = {each["metadata"]["name"]: each for each in found if not is_over(each) and not is_held(each)}
    others = [ask(JOBS + "/" + name) for name in admitted if name not in jobs]
    servers = list(listed(ask, "/apis/apps/v1/{}/deployments", labelSelector=ours))
    return servers, list(jobs.values()) + [each for each in others if not is_over(each)]


def is_held(found: Any) -> bool:
    return bool(found["spec"].get("suspend")) and found["metadata"].get("labels", {}).get(QUEUE_LABEL, HELD) == HELD


def lack_of_room(own: "list[Any]", others: "list[Any]", ceilings: "list[Any]") -> "str | None":
    for ceiling in ceilings:
        needs = sum(share(each, ceiling) for each in own)
        if needs and needs + sum(share(each, ceiling) for each in others) > ceiling["most"] + 1e-6:
            names = sorted({each["metadata"]["labels"]["gpuyard/workload"] for each in others if share(each, ceiling)})
            return str(ceiling["words"]) + (", and it comes after " + ", ".join(names) if names else "")
    return None


def take_turn(ask: Any, own: "list[Any]", limits: Any, joins_the_line: bool = False) -> "str | None":
    """Says why these can't start yet, or else notes that they do.

    The note is on one ConfigMap, and is written only if no one else has written meanwhile.
    """
    names, path = [each["metadata"]["name"] for each in own], "/api/v1/{}/configmaps/" + limits["claim"]
    while True:
        claim = ask(path) or {"metadata": {}}
        noted = json.loads(
            claim["metadata"].get("annotations", {}).get(TURNS_ANNOTATION, '{"admitted": [], "line": []}')
        )
        if names[0] in noted["admitted"]:
            return None
        servers, jobs = holders(ask, limits["stack"], noted["admitted"])
        with_gates = [
            (ask(JOBS + "/" + name), ask(JOBS + "/" + re.sub(r"(run\d+)p\d+$", r"\1", name) + "-gate"))
            for name in noted["line"]
        ]
        waiting = [each for each, gate in with_gates if not outcome(each) and not outcome(gate)]
        line = [each["metadata"]["name"] for each in waiting]
        ahead = waiting[: line.index(names[0])] if names[0] in line else waiting
        # One that can start only after a server has stopped doesn't hold up the others.
        ahead = [each for each in ahead if not lack_of_room([each], servers, limits["ceilings"])]
        others = [each for each in servers + jobs + ahead if each["metadata"]["name"] not in names]
        reason = lack_of_room(own, others, limits["ceilings"])
        if not reason:
            line = [name for name in line if name not in names]
        elif joins_the_line and names[0] not in line:
            line.append(names[0])
        now = {"admitted": sorted([each["metadata"]["name"] for each in jobs] + names * (not reason)), "line": line}
        note = {
            "resourceVersion": claim["metadata"].get("resourceVersion"),
            "annotations": {TURNS_ANNOTATION: json.dumps(now)},
        }
        if now == noted or not claim["metadata"] or ask(path, {"metadata": note}):
            return reason


def wait_for_room(name: str, limits: Any) -> None:
    for _ in pauses():
        found = job(name)
        reason = not outcome(found) and is_held(found) and take_turn(ask, [found], limits, True)
        if not reason:
            return
        if found["metadata"]["annotations"].get(ROOM_ANNOTATION) != reason:
            job(name, {"metadata": {"annotations": {ROOM_ANNOTATION: reason}}})


def start(ask: Any, name: str, queue: str) -> Any:
    """Kueue starts a Job that has its label. Without Kueue, no one else would."""
    spec = {} if queue and ask("/apis/kueue.x-k8s.io") else {"suspend": False}
    return ask(JOBS + "/" + name, {"metadata": {"labels": {QUEUE_LABEL: queue or None}}, "spec": spec})


def release(own: "list[str]", queue: str, most: int, limits: Any = None) -> None:
    """A point has all its nodes before the next asks for any, or each could hold half and wait for ever."""
    started = own[:0]
    for name in own:
        for _ in pauses():
            started = [each for each in started if len(started) < most or not outcome(job(each))]
            if len(started) < most:
                break
        started.append(name)
        if limits:
            wait_for_room(name, limits)
        found = start(ask, name, queue)
        if not found or found["spec"]["completions"] == 1 or name == own[-1]:
            continue
        for _ in pauses():
            found = job(name)
            if outcome(found) or found["status"].get("ready", 0) >= found["spec"]["completions"]:
                break


def stop(deployment: str, marker: str) -> None:
    ask("/api/v1/{}/configmaps/" + marker, {"metadata": {"annotations": {"gpuyard/stopped": "idle"}}})
    ask("/apis/apps/v1/{}/deployments/" + deployment + "/scale", {"spec": {"replicas": 0}})
    time.sleep(600)  # If it ended, it would be started again.


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
    if sys.argv[1] == "stop":
        stop(sys.argv[2], sys.argv[3])
    else:
        wait_for(sys.argv[2].split(), sys.argv[6] == "ok")
        release(sys.argv[3].split(), sys.argv[4], int(sys.argv[5]), json.loads(sys.argv[7]))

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
from pathlib import Path
from typing import Any

ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
PARENT_FAILED_STATUS = 3


def ask(path: str, patch: object = None) -> Any:
    """None for what isn't there. It outlasts an API server that is down, and a right that is just being granted."""
    trust, refusals = ssl.create_default_context(cafile=str(ACCOUNT / "ca.crt")), 0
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
        if status in (200, 404):
            return json.loads(body) if status == 200 else None
        print(f"gpuyard: {path}: {body}", flush=True)
        refusals += status < 429
        if refusals > 5:
            sys.exit(1)
        time.sleep(3)


def job(name: str, patch: object = None) -> Any:
    return ask("/apis/batch/v1/{}/jobs/" + name, patch)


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


def release(own: "list[str]", queue: str, most: int) -> None:
    """A point has all its nodes before the next asks for any, or each could hold half and wait for ever."""
    has_kueue = queue and ask("/apis/kueue.x-k8s.io")
    labels = {"kueue.x-k8s.io/queue-name": queue} if queue else {}
    started = own[:0]
    for name in own:
        for _ in pauses():
            started = [each for each in started if len(started) < most or not outcome(job(each))]
            if len(started) < most:
                break
        started.append(name)
        # Kueue starts a Job that has its label. Without Kueue, no one else would.
        found = job(name, {"metadata": {"labels": labels}, "spec": {} if has_kueue else {"suspend": False}})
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
        release(sys.argv[3].split(), sys.argv[4], int(sys.argv[5]))

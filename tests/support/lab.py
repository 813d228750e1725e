"""The lab's servers, as a user and as an administrator reach them."""

import json
import os
import subprocess
import time
from pathlib import Path

import requests

REPOSITORY = Path(__file__).parents[2]
SIF = "/opt/images/python.sif"
BASE_IMAGE = "localhost:5000/lab/base:latest"
MANIFESTS = "application/vnd.docker.distribution.manifest.v2+json, application/vnd.oci.image.manifest.v1+json"


def run(*command, check=True, timeout=600, **options):
    options.setdefault("stdin", None if "input" in options else subprocess.DEVNULL)
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=timeout, **options)
    done.said = done.stdout + done.stderr
    assert not check or done.returncode == 0, f"{command} exited with {done.returncode}:\n{done.said}"
    return done


def ssh(script, host="gpuyard-lab", check=True):
    """Runs bash as alice, and returns what it printed."""
    # The mark cuts off what another test makes the login files print.
    command = ("ssh", "-F", os.environ["GPUYARD_SSH_CONFIG"], host, "bash", "-e")
    return run(*command, input=f"printf '<output>'\n{script}\n", check=check).stdout.partition("<output>")[2]


def admin(*arguments, **options):
    return run("kubectl", "--kubeconfig", os.environ["LAB_ADMIN_KUBECONFIG"], *arguments, **options).stdout


def registry(method, path, **options):
    login = (os.environ["LAB_REGISTRY_USER"], os.environ["LAB_REGISTRY_PASSWORD"])
    headers = {"Accept": MANIFESTS} | options.pop("headers", {})
    return requests.request(method, f"http://localhost:5000/v2/{path}", auth=login, headers=headers, **options)


def tags(repository):
    return registry("GET", f"{repository}/tags/list").json().get("tags") or []


def through_ingress(host, path="/", **options):
    headers = {"Host": host} | options.pop("headers", {})
    return requests.get(f"http://127.0.0.1:8080{path}", headers=headers, allow_redirects=False, **options)


def eventually(probe, seconds=60, pause=None):
    """The probe's first true result. By default a slow probe gets a long pause, since tests share the cores."""
    deadline = time.monotonic() + seconds
    while True:
        asked_at = time.monotonic()
        if result := probe():
            return result
        assert time.monotonic() < deadline, f"still {result!r} after {seconds} s"
        time.sleep(pause or min(max(0.3, 2 * (time.monotonic() - asked_at)), 4))


class Namespace:
    """A namespace in which the student is an admin with a quota, and which is all that they can see."""

    def __init__(self, name, gpus=2):
        self.name = name
        admin("create", "namespace", name)
        admin("-n", name, "create", "rolebinding", "student", "--clusterrole=admin", "--user=student")
        admin("-n", name, "create", "role", "routes", "--verb=*", "--resource=httproutes")
        admin("-n", name, "create", "rolebinding", "routes", "--role=routes", "--user=student")
        admin("-n", name, "create", "quota", "gpus", f"--hard=requests.nvidia.com/gpu={gpus}")

    def kubectl(self, *arguments, **options):
        return run("kubectl", "-n", self.name, *arguments, **options).stdout

    def get(self, *arguments):
        return json.loads(self.kubectl("get", *arguments, "-o", "json"))

    def names(self, kinds="deployments,services,ingresses,secrets,pvc"):
        return sorted(f"{item['kind']}/{item['metadata']['name']}" for item in self.get(kinds)["items"])

    def pod(self, workload):
        pods = self.get("pods", "-l", f"app.kubernetes.io/instance={workload}")["items"]
        (pod,) = [pod for pod in pods if "deletionTimestamp" not in pod["metadata"]]
        return pod

    def remove(self):
        admin("-n", self.name, "delete", "deployments,pods", "--all", "--grace-period=1", "--wait=false")
        admin("delete", "namespace", self.name, "--wait=false")

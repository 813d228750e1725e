"""A project with a cluster of each kind, and an image that all of them but this machine can run."""

import os
from contextlib import contextmanager
from pathlib import Path

from tests.support.lab import SIF, Namespace, run, ssh
from tests.support.pbs import cluster_keys
from tests.support.podman_hosts import HOSTS, IMAGE, own_corner
from tests.support.project import Project

KINDS = ["slurm", "pbs", "podman", "kubernetes"]


def push_python(owner):
    image, login = f"localhost:5000/{owner}/python:1", f"lab:{os.environ['LAB_REGISTRY_PASSWORD']}"
    run("podman", "import", Path(os.environ["LAB_HPC_DIR"], "images/python.tar"), image)
    run("podman", "push", "--creds", login, image)
    run("podman", "rmi", image)
    return image


@contextmanager
def on_every_kind(folder, jobs, files):
    """Each cluster has its kind's name, and knows the image as `python`."""
    with own_corner() as (owner, there):
        project, namespace = Project(folder / "project"), Namespace(owner, gpus=4)
        project.owner, project.dir, project.namespace = owner, there, namespace
        clusters = {
            "slurm": ({"kind": "slurm", "ssh": "gpuyard-lab", "dir": f"{there}/slurm", "modules": "singularity"}, SIF),
            "pbs": (cluster_keys(f"{there}/pbs"), SIF),
            "podman": ({"kind": "podman", "hosts": HOSTS, "dir": there}, IMAGE),
            "kubernetes": ({"kind": "kubernetes", "namespace": owner}, push_python(owner)),
        }
        for name, text in files.items():
            project.write(name, text)
        job = {"cluster": KINDS, "image": "python", "memory": "256MB", "time": "10m"}
        project.declare(
            owner=owner,
            registries={
                "lab": {"url": "localhost:5000", "username": "lab", "password_secret": "LAB_REGISTRY_PASSWORD"}
            },
            clusters={name: keys | {"images": {"python": image}} for name, (keys, image) in clusters.items()},
            jobs={name: job | keys for name, keys in jobs.items()},
        )
        try:
            project.up()
            yield project
        finally:
            namespace.remove()
            ssh(
                f"squeue -ho '%i %Z' | awk '$2 == \"{there}/slurm\" {{print $1}}' | xargs -r scancel; rm -rf {there}",
                check=False,
            )

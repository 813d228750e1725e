"""Read by mypy, and never run. It fails if a mistake below goes unnoticed, since its `ignore` is then unused."""

from pathlib import Path
from typing import assert_type

import pulumi

import gpuyard

hpc = gpuyard.Cluster("hpc", site="twcc", per_gpu={"cpus": 4, "rule": "exact"})
small: gpuyard.JobKeys = {"gpus": "V100:1", "time": "1h", "code": Path("src"), "sweep": {"SEED": range(3)}}
job = gpuyard.Job("a", cluster=hpc, image="x", **small)
assert_type(job.script, pulumi.Output[str | None])
assert_type(gpuyard.Notebook("a", cluster=hpc, image="x").url, pulumi.Output[str | None])
gpuyard.Job("a", cluster=hpc, image="x", env={"A": 1}, args=["-n", 2], venv="timm", requeue=3, mail={"to": "a"})
gpuyard.Service("a", cluster=hpc, image="x", storage="5GB", secrets={"A": pulumi.Output.secret("b")}, ready="/")
gpuyard.Cluster("lab", kind="podman", hosts=["a", {"ssh": "b", "gpus": 2, "key": Path("key")}])
gpuyard.Cluster("kube", kind="kubernetes", ingress={"class_": "nginx"})
gpuyard.Job("a", cluster=hpc, conda=Path("environment.yml"), script=Path("train.sh"))
gpuyard.Image("a", from_="python:3", requirements=[Path("a.txt"), "b.txt"])

gpuyard.Service("a", cluster=hpc)  # type: ignore[call-arg]
gpuyard.Job("a", cluster=hpc, image="x", partition="gp1d")  # type: ignore[call-arg]
gpuyard.Job("a", cluster=hpc, image="x", time=60)  # type: ignore[arg-type]
gpuyard.Job("a", cluster=hpc, image="x", launch="per-cpu")  # type: ignore[arg-type]
gpuyard.Job("a", cluster=hpc, image="x", run=job.script)  # type: ignore[arg-type]
gpuyard.Job("a", cluster=job, image="x")  # type: ignore[arg-type]
gpuyard.Service("a", cluster=hpc, image="x", array=3)  # type: ignore[call-arg]
gpuyard.Cluster("a", per_gpu={"cores": 4})  # type: ignore[arg-type]
gpuyard.Cluster("a", kind="condor")  # type: ignore[arg-type]
gpuyard.Cluster("a", hosts=[{"gpus": 2}])  # type: ignore[list-item]
gpuyard.Registry("a")  # type: ignore[call-arg]
gpuyard.Jobs("a")  # type: ignore[attr-defined]

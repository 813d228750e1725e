"""A job for each learning rate on Slurm, and a service on Kubernetes. The addresses are those of the lab."""

import os

import pulumi

import gpuyard

config = pulumi.Config()

with gpuyard.stack():
    hpc = gpuyard.Cluster("hpc", site="twcc", ssh="gpuyard-lab", account="lab", dir=config.get("dir", "~/sweep"))
    prepare = gpuyard.Job(
        "prepare",
        cluster=hpc,
        image="/opt/images/python.sif",
        gpus=1,
        time="5m",
        run="echo The data is ready.",
        submit="on-change",
    )
    trainings = [
        gpuyard.Job(
            f"train-{rate}",
            cluster=hpc,
            image="/opt/images/python.sif",
            gpus=2,
            cpus=8,
            time="10m",
            code="src",
            run=f"python3 train.py {rate}",
            secrets={"HF_TOKEN": config.require_secret("hf_token")},
            after=[prepare],
        )
        for rate in (0.1, 0.5)
    ]

    registry = gpuyard.Registry(
        "lab",
        url=config.get("registry", "localhost:5000/sweep"),
        username="lab",
        password=os.environ["LAB_REGISTRY_PASSWORD"],
    )
    kube = gpuyard.Cluster(
        "kube",
        kind="kubernetes",
        namespace=config.get("namespace", "student"),
        domain=config.get("domain", "localhost"),
        ingress={"port": 8080},
        registry=registry,
    )
    site = gpuyard.Image("site", from_="localhost:5000/lab/base:latest", commands="mkdir /site")
    web = gpuyard.Service(
        "web",
        cluster=kube,
        image=site,
        cpus=0.2,
        memory="200MB",
        port=8000,
        public=True,
        workdir="/site",
        # A value that another resource decides goes in as a secret.
        secrets={"FIRST_RUN": prepare.run_id.apply(str)},
        run='echo "Prepared by run $FIRST_RUN." >index.html; exec python3 -m http.server 8000',
    )

pulumi.export("prepare", prepare.run_id)
pulumi.export("scripts", {job.name: job.script for job in trainings})
pulumi.export("url", web.url)
pulumi.export("digest", site.digest)

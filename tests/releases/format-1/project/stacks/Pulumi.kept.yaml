encryptionsalt: v1:0Vz+9n8vPaQ=:v1:LKkvLc7Sj5fF43Oz:NtdCsZDwxSWlj1YJ31yId/nQYObjkQ==
config:
  gpuyard:owner: release
  gpuyard:include: [clusters.yaml]
  gpuyard:registries:
    lab: {url: "localhost:5000/release", username: lab, password_secret: REGISTRY_PASSWORD}
  gpuyard:images:
    app: {context: app}
    ready: {definition: ready.def}
  gpuyard:notebooks:
    explore: {cluster: kube, image: app, gpus: 1, cpus: 0.5, memory: 1GB, storage: 1GB, idle_timeout: 2h}
    queued: {cluster: hpc, image: ready, gpus: 1, time: 1h}
  gpuyard:services:
    web: {cluster: office, image: "localhost/python:latest", code: src, run: python3 -m http.server 18457, port: 18457}
  gpuyard:jobs:
    train:
      cluster: hpc
      image: ready
      nodes: 2
      gpus: 8
      time: 20h
      launch: per-gpu
      code: src
      run: python train.py --lr "$LR"
      sweep: {LR: [0.1, 0.01]}
      requeue: 2
      scratch: 1GB
      env_file: job.env
      secrets: [HF_TOKEN]
    hello:
      cluster: hpc
      image: /work/alice/release/pip.sif
      gpus: 1
      time: 5m
      venv: {pip: [kept]}
      run: echo hello
      submit: on-change
    chunks: {cluster: pbs, image: /opt/images/python.sif, nodes: 2, gpus: 1, time: 1h, run: python train.py}
    pods: {cluster: kube, image: "localhost:5000/lab/base:latest", code: src, run: "true", secrets: [HF_TOKEN], submit: on-change}
    hosts: {cluster: office, image: "localhost/python:latest", nodes: 2, gpus: 1, code: src, run: python3 train.py}
  gpuyard:secrets:
    HF_TOKEN:
      secure: v1:m+DeIqHNvFRDJ3T8:MOg06HYHRcjeL/ftlC/BobSs6t34T3HEMoujxLg+0QgWlVgIEnUm
    REGISTRY_PASSWORD:
      secure: v1:dnNoshLB5GZ+KXuA:N6lAqpIZFuBFd/YQ/f+V2FVq1ZiwNXIEsIPAlP/rio1DNvKYss0Ipv2eS9pwiPib

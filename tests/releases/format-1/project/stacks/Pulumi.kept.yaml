encryptionsalt: v1:tHoHtYBOckQ=:v1:EYoCAOv5tyqf18bN:Qn3S6Dn1LDZToifmxTNzsvgSw/GlrA==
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
      secure: v1:hGYXTlTu7GUrgcZO:J1U9p9p/KgHDSNs7QfDI0zDI+ufFV2dD6tsCRHjycUG948eZS5l/
    REGISTRY_PASSWORD:
      secure: v1:e9MMymZ4Ykdz29oI:HI2Vq+BjyQBIjJjzSAyEKC1RR4AcODdI6ikfPGBXv6NOlwcIBdXxxTFYYHE/cmyO

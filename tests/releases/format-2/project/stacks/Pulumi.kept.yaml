encryptionsalt: v1:KPk6K86GYc8=:v1:0pAqCxXvD2iMuA5P:vrQn68JWsepVzJ55e6Qtcc1jR0FCXw==
config:
  gpuyard:owner: release
  gpuyard:include: [clusters.yaml]
  gpuyard:registries:
    lab: {url: "localhost:5000/release", username: lab, password_secret: REGISTRY_PASSWORD}
  gpuyard:images:
    app: {context: app}
    ready: {definition: ready.def}
  gpuyard:data:
    texts: {path: app}
    model: {huggingface: sentence-transformers/all-MiniLM-L6-v2, include: config.json}
  gpuyard:notebooks:
    explore: {cluster: kube, image: app, gpus: 1, cpus: 0.5, memory: 1GB, storage: 1GB, idle_timeout: 2h}
    queued: {cluster: hpc, image: ready, gpus: 1, time: 1h}
  gpuyard:services:
    web: {cluster: office, image: "localhost/python:latest", code: src, run: python3 -m http.server 18457, port: 18457}
    api: {cluster: kube, image: app, cpus: 0.4, memory: 256MB, run: python3 -m http.server 8000, port: 8000, replicas: 2, public: true, token: true}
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
      data: [texts, model]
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
    nightly: {cluster: kube, image: "localhost:5000/lab/base:latest", data: texts, run: "true", requeue: 1, labels: {team: a}, schedule: "0 0 29 2 *"}
    bare: {cluster: desk, venv: six, run: python -c "import six"}
    hosts: {cluster: office, image: "localhost/python:latest", nodes: 2, gpus: 1, code: src, run: python3 train.py}
  gpuyard:secrets:
    HF_TOKEN:
      secure: v1:PecWvSagbBLuIinP:zK6LUdYcgXpo+ExalKBKa3gF1e9S5O1YMyW1+WteN12NrglVlpHK
    REGISTRY_PASSWORD:
      secure: v1:kcdW8MtR4WJ8vf8U:XjEY6uq5zz3RVEZw3iEjlcq/+zkGHwRLJneCeZO2h7oDi8amhyUSv89pwt1Ede3i

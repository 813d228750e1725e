clusters:
  here:
    kind: local
    dir: ~/gpuyard/demo
    # A site's profile brings rules like this one.
    per_gpu: {cpus: 4, memory: 16GB}
jobs:
  train:
    venv: {requirements: requirements.txt}
    code: src
    env: {LR: 0.01}
    time: 5m
    run: python train.py

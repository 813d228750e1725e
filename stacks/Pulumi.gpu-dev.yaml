# The local lab: `make demo` starts it, and `source .lab/env` points your shell at it.
# This salt goes with the lab's passphrase, which is public: keep no real secret in this stack.
encryptionsalt: v1:n7PYkMHqq98=:v1:JYaOry9cSxswxBrl:s9BP9qb+66Q6wr2Ecot+OhSlTmCH5A==
config:
  gpuyard:clusters:
    kube:
      kind: kubernetes
      context: lab-student
      namespace: student
      domain: localhost
      ingress: {port: 8080}
      registry: lab
      per_gpu: {cpus: 4, memory: 8GB, rule: cap}
    hpc:
      site: twcc # the lab's Slurm has TWCC's nodes and partitions
      ssh: gpuyard-lab
      account: lab
    office: {kind: podman, hosts: [node1, node2]}
  gpuyard:registries:
    lab: {url: "localhost:5000/gpu-dev", username: lab, password_secret: LAB_REGISTRY_PASSWORD}
  gpuyard:images:
    workbench:
      context: examples/notebook
      build_args: {BASE: "localhost:5000/lab/base:latest"}
  gpuyard:notebooks:
    explore:
      cluster: kube
      image: workbench
      gpus: 1
      cpus: 0.5
      memory: 1GB
      storage: 5GB
  gpuyard:jobs:
    ranks:
      cluster: hpc
      image: /opt/images/python.sif
      nodes: 2
      gpus: 8
      time: 10m
      launch: per-gpu
      run: echo "rank $RANK of $WORLD_SIZE on $(hostname), in $SINGULARITY_NAME"
    nodes:
      cluster: office
      image: localhost/python:latest
      nodes: 2
      gpus: 2
      run: echo "node $NODE_RANK of $NNODES has" /dev/nvidia?

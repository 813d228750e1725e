# Two GPU workstations with rootless Podman. Replace the values marked "yours".
config:
  gpuyard:clusters:
    office:
      kind: podman
      hosts: # yours; for a single workstation, `hosts: local`
        - {name: node1, ssh: me@node1.example.edu}
        - {name: node2, ssh: "me@node2.example.edu:2222", key: ~/.ssh/id_office, address: 192.0.2.12}

  gpuyard:images:
    pytorch: # with no registry, each host builds it
      from: nvcr.io/nvidia/pytorch:24.07-py3
      requirements: examples/onprem/requirements.txt

  gpuyard:notebooks:
    # A container on each node, with JupyterLab on the first. `gpuyard sync --watch` keeps the code in step, and
    # `gpuyard exec my-project --all -- torchrun train.py` runs across both.
    my-project:
      image: pytorch
      nodes: 2
      gpus: 1
      port: 8000
      code: examples/onprem/my_project
      env_file: examples/onprem/nccl.env

  gpuyard:jobs:
    train:
      image: pytorch
      nodes: 2
      gpus: 1
      code: examples/onprem/my_project
      env_file: examples/onprem/nccl.env
      run: torchrun train.py

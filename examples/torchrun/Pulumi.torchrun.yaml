# torchrun across two nodes of the lab's Slurm. Copy it to stacks/, as README.md says.
config:
  gpuyard:clusters:
    hpc: {site: twcc, ssh: gpuyard-lab, account: lab, dir: /work/alice/torchrun}

  gpuyard:jobs:
    train: &two-nodes
      image: /work/alice/pytorch.sif
      nodes: 2
      gpus: 2 # torchrun starts a worker for each
      time: 10m
      code: examples/torchrun/src
      run: torchrun train.py
    outlast:
      <<: *two-nodes
      time: 3m
      requeue: {max: 3, warn_before: 90s}
      run: torchrun train.py --steps 110 --pause 1

config:
  gpuyard:include: [shared.yaml]
  gpuyard:jobs:
    train:
      gpus: 1
      cpus: 16

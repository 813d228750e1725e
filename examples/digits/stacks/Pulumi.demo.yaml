config:
  gpuyard:include: [shared.yaml]

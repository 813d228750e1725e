# Horovod's benchmarks on TWCC's Taiwania 2. Replace the values marked "yours".
config:
  gpuyard:clusters:
    twcc:
      site: twcc
      account: MST108000 # yours

  gpuyard:jobs:
    pytorch: &benchmark
      image: pytorch-21.11-horovod
      nodes: 2
      gpus: 8
      time: 10m
      launch: per-gpu
      workdir: ~/benchmarks
      env: {NCCL_DEBUG: INFO}
      run: python pytorch_synthetic_benchmark.py --batch-size 256
    tensorflow2:
      <<: *benchmark
      image: tensorflow-21.11-tf2
      run: python tensorflow2_synthetic_benchmark.py --batch-size 256

# Horovod on 2 nodes x 8 GPUs of TWCC's Taiwania 2: see docs/sites/twcc.md. Replace the values marked "yours".
config:
  gpuyard:clusters:
    twcc:
      site: twcc
      ssh: my-user@ln01.twcc.ai # yours
      account: MST108000 # yours

  gpuyard:images:
    # Built on this machine and uploaded. Without Apptainer here, add `build_on: user@some-linux-host`.
    horovod: {definition: examples/twcc/horovod.def}

  gpuyard:jobs:
    pytorch: &benchmark
      image: pytorch-21.11-horovod
      nodes: 2
      gpus: 8 # on each node, and with them 32 CPUs and 720 GB
      mpi: true # one rank for each GPU, all in one world
      time: 10m # up to 30m goes to gtest; more goes to gp1d, gp2d or gp4d
      code: examples/twcc/benchmarks
      env: {NCCL_DEBUG: INFO}
      mail: {to: me@example.edu, events: [begin, end, fail]} # yours
      run: python pytorch_benchmark.py --batch-size 256
    own-image:
      <<: *benchmark
      image: horovod
    tensorflow1:
      <<: *benchmark
      image: tensorflow-21.11-tf1
      env: {NCCL_DEBUG: INFO, TF_ENABLE_AUTO_MIXED_PRECISION: 1}
      run: python tensorflow1_benchmark.py --batch-size 256
    tensorflow2:
      <<: *benchmark
      image: tensorflow-21.11-tf2
      run: python tensorflow2_benchmark.py --batch-size 256
    # An image that the site doesn't keep is pulled on the login node.
    pulled:
      image: docker://nvcr.io/nvidia/pytorch:22.04-py3
      gpus: 1
      time: 5m
      run: python -c 'import torch; print(torch.cuda.get_device_name())'

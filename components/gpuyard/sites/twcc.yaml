description: Taiwania 2, at the Taiwan Computing Cloud
sources:
  - The site's manual, GitHub twcc/man-vip (December 2022), on queues, login, job parameters and prices
  - The site's guide to multi-node containers on TWNIA2
kind: slurm
ssh: ln01.twcc.ai
needs_account: true
purge_modules: true
modules: [singularity]
runtime: singularity
# The site gives no root, which a definition file needs.
sif: {build: upload, pull: login}

min_gpus: 1
gpus_per_user: 40
per_gpu: {cpus: 4, memory: 90GB, rule: cap}
# The site's 90 GB is decimal, so --mem=90G would be more than it allows.
assigns_memory: true

queues:
  gtest:
    max_time: 30m
    max_jobs: 5
    node: &node {gpus: 8, gpu_model: V100, gpu_memory: 32GB, cpus: 32, memory: 720GB}
  gp1d: {max_time: 24h, max_jobs: 20, node: *node}
  gp2d: {max_time: 48h, max_jobs: 20, node: *node}
  gp4d: {max_time: 96h, max_jobs: 20, node: *node}
  # Only for industrial and personal projects.
  express: {max_time: 96h, max_jobs: 20, gpus_per_user: 256, node: *node, automatic: false}

# The list price of 2022, before tax.
charging: {unit: NTD, per_gpu_hour: 58}

env:
  UCX_NET_DEVICES: mlx5_0:1
  UCX_IB_GPU_DIRECT_RDMA: 1

images:
  tensorflow-21.11-tf1: /work/TWCC_cntr/tensorflow_21.11-tf1-py3.sif
  tensorflow-21.11-tf2: /work/TWCC_cntr/tensorflow_21.11-tf2-py3.sif
  pytorch-21.11-horovod: /work/TWCC_cntr/pytorch_21.11-py3_horovod.sif

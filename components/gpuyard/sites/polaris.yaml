description: Polaris, at the Argonne Leadership Computing Facility
sources:
  - The site's manual, GitHub argonne-lcf/user-guides (August 2026), on queues, containers, NCCL and system updates
kind: pbs
ssh: polaris.alcf.anl.gov
needs_account: true
module_paths: [/soft/modulefiles]
modules: [spack-pe-base, apptainer]
runtime: apptainer
# Apptainer runs only on compute nodes.
sif: {build: upload, pull: upload}
scratch: {under: /local/scratch}
driver: 580.65.06
directives: {system: polaris, place: scatter, filesystems: "home:eagle"}
requires: [filesystems]
default_dir: /eagle/{account}/$USER/gpuyard
extras:
  - when: image
    runtime_options: [--fakeroot]
    directives: {l.singularity_fakeroot: "true"}
  - when: nodes
    env:
      NCCL_NET_GDR_LEVEL: PHB
      NCCL_CROSS_NIC: 1
      FI_CXI_DISABLE_HOST_REGISTER: 1
      FI_MR_CACHE_MONITOR: userfaultfd
      FI_CXI_DEFAULT_CQ_SIZE: 131072
  # The site says that this plugin hangs some programs, such as Megatron-DeepSpeed. Those set NCCL_NET themselves.
  - when: [nodes, no-image]
    env:
      NCCL_NET: AWS Libfabric
      NCCL_COLLNET_ENABLE: 1
      LD_LIBRARY_PATH: /soft/libraries/hwloc/lib:/soft/libraries/aws-ofi-nccl/v1.9.1-aws/lib:${LD_LIBRARY_PATH}

# Nodes are whole, so no memory is asked for. CPUs are threads.
assigns_memory: true
per_gpu: {cpus: 16, memory: 128GB, rule: charged}
# No queue's factor is published.
charging: {unit: node-hours, per_gpu_hour: 0.25}

queues:
  debug:
    <<: &whole
      node: {gpus: 4, gpu_model: A100, gpu_memory: 40GB, cpus: 64, memory: 512GB}
      whole_nodes_from: 1
      min_time: 5m
    max_nodes: 2
    max_time: 1h
  debug-scaling: {<<: *whole, max_nodes: 10, max_time: 1h, max_jobs: 1}
  prod:
    <<: *whole
    min_nodes: 10
    by_size: [{max_nodes: 24, max_time: 3h}, {max_nodes: 99, max_time: 6h}, {max_nodes: 496, max_time: 24h}]
    max_jobs: 100
  capacity: {<<: *whole, max_nodes: 4, max_time: 168h, max_jobs: 2}
  # A job there can be killed at any time.
  preemptable: {<<: *whole, max_nodes: 10, max_time: 72h, max_jobs: 20, automatic: false}
  # On request.
  demand: {<<: *whole, max_nodes: 56, max_time: 1h, automatic: false}

lacks:
  venvs:
    reason: gpuyard makes one on the login node, where this site runs no container.
    fix: Declare an image with `from` and `pip`.

description: Perlmutter's GPU nodes, at NERSC
sources:
  - https://docs.nersc.gov/jobs/policy/
  - https://docs.nersc.gov/systems/perlmutter/running-jobs/
  - https://docs.nersc.gov/systems/perlmutter/architecture/
  - https://docs.nersc.gov/development/containers/
  - For NCCL, the module nccl.yaml of podman-hpc 1.2.2
  - Second-hand, for limits, sbatch's errors as users' public code records them
kind: slurm
ssh: perlmutter.nersc.gov
runtime: podman-hpc
needs_account: true
# Homes are small. The site purges this one.
default_dir: $SCRATCH/gpuyard
extras:
  - when: nodes
    env: {NCCL_SOCKET_IFNAME: hsn, NCCL_NET_GDR_LEVEL: PHB, NCCL_CROSS_NIC: 1}
  - when: [nodes, image]
    runtime_options: [--nccl]
queue_directive: qos
gpus_directive: gpus-per-node
# Slurm turns a memory request into more CPUs, which `shared` then refuses.
assigns_memory: true

# CPUs are logical ones. A node-hour buys 4 GPUs.
per_gpu: {cpus: 32, memory: 64GB, rule: charged}
charging: {unit: node-hours, per_gpu_hour: 0.25}

queues:
  shared: &shared
    max_time: 48h
    max_nodes: 1
    max_gpus: 2
    node: &node {gpus: 4, gpu_model: A100, gpu_memory: 40GB, cpus: 128, memory: 256GB}
    per_gpu: {cpus: 32, memory: 64GB, rule: exact}
    directives: &any {constraint: gpu}
  regular: &regular
    max_time: 48h
    node: *node
    whole_nodes_from: 1
    directives: *any
    charging: {unit: node-hours, per_gpu_hour: 0.25, discount: {from_nodes: 128, factor: 0.5}}
  shared-80gb:
    <<: *shared
    name: shared
    node: &large {<<: *node, gpu_memory: 80GB}
    directives: &hbm80 {constraint: "gpu&hbm80g"}
  regular-80gb: {<<: *regular, name: regular, max_nodes: 256, node: *large, directives: *hbm80}
  regular-40gb: {<<: *regular, name: regular, directives: {constraint: "gpu&hbm40g"}, automatic: false}
  debug: &named {node: *node, whole_nodes_from: 1, directives: *any, automatic: false, max_nodes: 8, max_jobs: 5}
  # Only for `gpuyard shell`.
  interactive: {<<: *named, max_nodes: 4, max_time: 4h, max_jobs: null}
  preempt:
    <<: &other {node: *node, whole_nodes_from: 1, directives: *any, automatic: false}
    min_time: 2h
    charging: {unit: node-hours, per_gpu_hour: 0.0625, min_time: 2h}
  # Its factor is 2, and then 4 once a project has used it enough.
  premium: {<<: *other, charging: {unit: node-hours, per_gpu_hour: 1}}
  overrun: {<<: *other, charging: {unit: node-hours, per_gpu_hour: 0}}

unconfirmed:
  - queues.*.max_time
  - queues.*.max_jobs
  - queues.debug.max_nodes
  - queues.interactive.max_nodes
  - queues.shared*.per_gpu.rule

description: LUMI-G, EuroHPC's AMD GPUs in Kajaani
sources:
  - The site's manual, GitHub Lumi-supercomputer/lumi-userguide (October 2024), on billing, partitions, storage, containers and PyTorch
kind: slurm
ssh: lumi.csc.fi
# A home folder holds 20 GB and 100,000 files.
default_dir: /scratch/{account}/$USER/gpuyard
file_quota: 2000000
needs_account: true
account_form: project_*
runtime: singularity
gpu_flag: rocm
gpus_directive: gpus-per-node
unmountable: [/scratch]
sif: {temp: /tmp/$USER}
mpi: [default, pmi2]
extras:
  - when: nodes
    env: {NCCL_SOCKET_IFNAME: hsn, NCCL_NET_GDR_LEVEL: 3}

# Slurm counts each half of an MI250X as a GPU, and the site charges for whole ones.
per_gpu: {cpus: 8, memory: 64GB, rule: charged}
charging: {unit: GPU-hours, per_gpu_hour: 0.5, round_up: true}

queues:
  small-g:
    max_time: 72h
    max_nodes: 4
    max_jobs: 210
    node: &node {gpus: 8, gpu_model: MI250X, gpu_memory: 64GB, cpus: 56, memory: 512GB, memory_is_installed: true}
  standard-g: {max_time: 48h, max_nodes: 1024, max_jobs: 210, node: *node, whole_nodes_from: 1}
  dev-g: {max_time: 3h, max_nodes: 32, max_jobs: 2, node: *node, automatic: false}

description: Jean Zay, at IDRIS in Orsay
sources:
  - http://www.idris.fr/en/docs/jean-zay/slurm/slurm_partitions_gpu
  - Second-hand, for all else, a user's digest of the site's manual (October 2026) and GitHub jean-zay-users/jean-zay-doc
kind: slurm
ssh: jean-zay.idris.fr
# A home folder holds 3 GB. Files here go after 30 idle days.
dir: $SCRATCH/gpuyard
purge_modules: true
modules: [singularity]
runtime: singularity
scratch: {variable: JOBSCRATCH}
# --mem is refused: memory comes with the cores, whose figures are for these.
assigns_memory: true
directives: {hint: nomultithread}
charging: {unit: GPU-hours, per_gpu_hour: 1}

# Each is a kind of node with one of its QOS.
queues:
  gpu_p13: &p13
    node: {gpus: 4, gpu_model: V100, cpus: 40, memory: 156GB}
    per_gpu: {cpus: 10, rule: charged}
    memory_per_cpu: 3.9GB
    whole_nodes_from: 2
    account_suffix: "@v100"
    max_time: 20h
    max_gpus: 640
    directives: {qos: qos_gpu-t3}
  gpu_p13-t4: {<<: [&t4 {max_time: 100h, max_gpus: 16, directives: {qos: qos_gpu-t4}}, *p13], name: gpu_p13}
  gpu_p13-dev:
    <<: [&dev {max_time: 2h, max_gpus: 32, max_jobs: 10, automatic: false, directives: {qos: qos_gpu-dev}}, *p13]
    name: gpu_p13
  gpu_p2s: &p2s
    <<: *p13
    node: {gpus: 8, gpu_model: V100, gpu_memory: 32GB, cpus: 24, memory: 360GB}
    per_gpu: {cpus: 3, rule: charged}
    memory_per_cpu: 15GB
  gpu_p2s-t4: {<<: [*t4, *p2s], name: gpu_p2s}
  gpu_p2l: &p2l
    <<: *p2s
    node: {gpus: 8, gpu_model: V100, gpu_memory: 32GB, cpus: 24, memory: 720GB}
    memory_per_cpu: 30GB
  gpu_p2l-t4: {<<: [*t4, *p2l], name: gpu_p2l}
  a100: &a100
    name: none
    node: {gpus: 8, gpu_model: A100, gpu_memory: 80GB, cpus: 64, memory: 468GB}
    per_gpu: {cpus: 8, rule: charged}
    memory_per_cpu: 7.3GB
    whole_nodes_from: 2
    account_suffix: "@a100"
    modules: [arch/a100]
    max_time: 20h
    max_gpus: 128
    directives: {constraint: a100, qos: qos_gpu_a100-t3}
  a100-dev: {<<: [*dev, *a100], directives: {constraint: a100, qos: qos_gpu_a100-dev}}
  h100: &h100
    name: none
    node: {gpus: 4, gpu_model: H100, gpu_memory: 80GB, cpus: 96, memory: 468GB}
    per_gpu: {cpus: 24, rule: charged}
    memory_per_cpu: 4.87GB
    whole_nodes_from: 2
    account_suffix: "@h100"
    modules: [arch/h100]
    max_time: 20h
    max_gpus: 512
    directives: {constraint: h100, qos: qos_gpu_h100-t3}
  h100-t4: {<<: [*t4, *h100], directives: {constraint: h100, qos: qos_gpu_h100-t4}}
  h100-dev: {<<: [*dev, *h100], directives: {constraint: h100, qos: qos_gpu_h100-dev}}

lacks:
  own_images:
    reason: The site runs only images that are registered with `idrcontmgr`.
    fix: Run `idrcontmgr cp` on its SIF, and write `image:` with $SINGULARITY_ALLOWED_DIR and the file's name.
  notebooks: &no_tunnels
    reason: The site has SSH tunnels turned off, and doesn't start Jupyter from a container.
    fix: Use jupyterhub.idris.fr.
  ports: *no_tunnels

unconfirmed:
  - "*"
  - "!queues.gpu_p*.node"
  - "!queues.gpu_p*-t4.max_time"

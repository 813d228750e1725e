description: Narval, of the Digital Research Alliance of Canada
sources:
  - https://docs.alliancecan.ca/wiki/Narval
  - https://docs.alliancecan.ca/wiki/Using_GPUs_with_Slurm
  - https://docs.alliancecan.ca/wiki/Allocations_and_compute_scheduling
  - https://docs.alliancecan.ca/wiki/Apptainer
kind: slurm
ssh: narval.alliancecan.ca
modules: [apptainer]
runtime: apptainer
# Homes are small. The site purges this one.
default_dir: $SCRATCH/gpuyard
runtime_options: [--workdir, $SLURM_TMPDIR]
# Compute nodes reach no network.
sif: {build: upload, pull: login}
scratch: {variable: SLURM_TMPDIR}
# A request without a model may be refused.
gpus_directive: gpus-per-node
gpu_types: {A100: a100, a100_1g.5gb: a100_1g.5gb, a100_2g.10gb: a100_2g.10gb, a100_3g.20gb: a100_3g.20gb}

# The scheduler picks the partition, so these only say what there is.
queues:
  gpu:
    <<: &job {name: none, max_time: 168h, max_jobs: 1000}
    max_nodes: 159
    node: {gpus: 4, gpu_model: A100, gpu_memory: 40GB, cpus: 48, memory: 510000MB}
    per_gpu: {cpus: 12, memory: 124GB, rule: charged}
    # Reference GPU units lower a project's priority, and cost no money.
    charging: {unit: RGU-hours, per_gpu_hour: 4, cpus: 12, memory: 124.4GB}
  cpu: {<<: *job, node: {gpus: 0}, memory_per_cpu: 256MB}
  mig-5gb: {<<: &slice {<<: *job, max_nodes: 1}, node: {gpus: 1, gpu_model: a100_1g.5gb, gpu_memory: 5GB}}
  mig-10gb: {<<: *slice, node: {gpus: 1, gpu_model: a100_2g.10gb, gpu_memory: 10GB}}
  mig-20gb: {<<: *slice, node: {gpus: 1, gpu_model: a100_3g.20gb, gpu_memory: 20GB}}
default_memory: 256MB

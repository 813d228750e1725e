description: Gadi, at Australia's NCI
sources:
  - https://opus.nci.org.au/spaces/Help/pages/236880942
  - https://opus.nci.org.au/pages/viewpage.action?pageId=236880086
  - Second-hand, for queue limits, GitHub 21centuryweather/SU_calculator
  - Second-hand, for login and directives, GitHub Sydney-Informatics-Hub/usyd-gadi-onboarding-guide
kind: pbs
ssh: gadi.nci.org.au
pbs: {dialect: totals, account_option: P}
needs_account: true
# Homes are small.
default_dir: /scratch/{account}/$USER/gpuyard
modules: [singularity]
runtime: singularity
# Compute nodes reach no network.
sif: {build: upload, pull: login}
scratch: {resource: jobfs, variable: PBS_JOBFS}
# Folders of other projects, and /g/data, need `directives: {storage: gdata/<project>+scratch/<project>}`.

queues:
  gpuvolta:
    node: {gpus: 4, gpu_model: V100, gpu_memory: 32GB, cpus: 48, memory: 382GB}
    per_gpu: {cpus: 12, memory: 95.5GB, rule: exact, memory_rule: charged}
    by_size: [{max_nodes: 2, max_time: 48h}, {max_nodes: 4, max_time: 24h}, {max_nodes: 20, max_time: 5h}]
    max_jobs: 50
    # The site's rate is for a CPU: 3, and 12 CPUs go with a GPU.
    charging: {unit: SU, per_gpu_hour: 36, cpus: 12}
  dgxa100:
    node: {gpus: 8, gpu_model: A100, gpu_memory: 80GB, cpus: 128, memory: 2000GB}
    per_gpu: {cpus: 16, memory: 250GB, rule: exact, memory_rule: charged}
    by_size: [{max_nodes: 1, max_time: 48h}, {max_nodes: 2, max_time: 5h}]
    max_jobs: 50
    charging: {unit: SU, per_gpu_hour: 72, cpus: 16}
  gpuhopper:
    node: {gpus: 4, gpu_model: H200, cpus: 48, memory: 1024GB}
    per_gpu: {cpus: 12, memory: 256GB, rule: exact, memory_rule: charged}
    by_size: [{max_nodes: 2, max_time: 48h}, {max_nodes: 4, max_time: 24h}, {max_nodes: 15, max_time: 5h}]
    max_jobs: 50
    charging: {unit: SU, per_gpu_hour: 90, cpus: 12}
  normal:
    node: {gpus: 0}
    memory_per_cpu: 4GB
    charging: {unit: SU, per_cpu_hour: 2, memory: 4GB}
  express:
    node: {gpus: 0}
    memory_per_cpu: 4GB
    charging: {unit: SU, per_cpu_hour: 6, memory: 4GB}
    automatic: false

lacks:
  arrays:
    reason: The site has job arrays turned off.
    fix: Declare a job for each point, or loop over them in `run`.

unconfirmed:
  - needs_account
  - lacks
  # The site has more queues than these.
  - queues
  - "!queues.gpuvolta.per_gpu"
  - "!queues.gpuvolta.node.gpus"
  - "!queues.gpuvolta.node.cpus"
  - "!queues.gpuvolta.node.memory"
  - "!queues.normal"
  - "!queues.express"

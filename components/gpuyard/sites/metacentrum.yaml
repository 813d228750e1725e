description: MetaCentrum, the Czech national grid
sources:
  - The site's manual, GitHub CESNET/metacentrum-user-docs (July 2026), on resources, GPUs, scratch and containers
  - The site's guide to NVIDIA GPU Cloud images
kind: pbs
ssh: skirit.metacentrum.cz
# Jobs and storage need the ticket.
kerberos: true
runtime: singularity
# There is no `default_dir`, since its homes are its large storage. A job takes the front end's as its own.
automount: [/cvmfs/singularity.metacentrum.cz]

# There is no `queues`: a job that names none is routed by its time and its GPUs. No ratio is published.
pbs: {dialect: select, gpu_memory: gpu_mem, gpu_capability: gpu_cap}
node: {gpus: 8}
# The DGX node's H100 80GB is left out: only a job that names `gpu_dgx` lands there.
gpu_models:
  [P100 12GB, GTX 1080 Ti, RTX 2080, RTX 2080 Ti, Quadro RTX 5000, A100 40GB, A40, RTX A4000, L40, L40S, H100 NVL]
default_memory: 400MB
scratch: {resource: scratch_local, variable: SCRATCHDIR, clean: clean_scratch}
# A front end is too small for a build.
sif: {build: job, pull: job}

refuses:
  - directive: gpu_cap
    values: cuda*
    reason: That form is obsolete, and a job with it is queued but never starts.
    fix: Write compute_60 for cuda60, meaning 6.0 or newer.
  - directive: cuda_version
    severity: warning
    reason: It is matched exactly, not as a minimum, so it shuts out nodes with newer drivers.
    fix: Remove it. Newer drivers run older images.

images:
  pytorch-20.09: /cvmfs/singularity.metacentrum.cz/NGC/PyTorch:20.09-py3.SIF
  pytorch-20.12: /cvmfs/singularity.metacentrum.cz/NGC/PyTorch:20.12-py3.SIF
  pytorch-21.02: /cvmfs/singularity.metacentrum.cz/NGC/PyTorch:21.02-py3.SIF
  pytorch-21.03: /cvmfs/singularity.metacentrum.cz/NGC/PyTorch:21.03-py3.SIF
  pytorch-21.04: /cvmfs/singularity.metacentrum.cz/NGC/PyTorch:21.04-py3.SIF
  pytorch-21.05: /cvmfs/singularity.metacentrum.cz/NGC/PyTorch:21.05-py3.SIF
  pytorch-21.08: /cvmfs/singularity.metacentrum.cz/NGC/PyTorch:21.08-py3.SIF
  pytorch-21.09: /cvmfs/singularity.metacentrum.cz/NGC/PyTorch:21.09-py3.SIF
  pytorch-21.11: /cvmfs/singularity.metacentrum.cz/NGC/PyTorch:21.11-py3.SIF
  pytorch-21.12: /cvmfs/singularity.metacentrum.cz/NGC/PyTorch:21.12-py3.SIF
  pytorch-22.01: /cvmfs/singularity.metacentrum.cz/NGC/PyTorch:22.01-py3.SIF
  pytorch-22.02: /cvmfs/singularity.metacentrum.cz/NGC/PyTorch:22.02-py3.SIF
  pytorch-22.04: /cvmfs/singularity.metacentrum.cz/NGC/PyTorch:22.04-py3.SIF
  pytorch-22.08: /cvmfs/singularity.metacentrum.cz/NGC/PyTorch:22.08-py3.SIF
  pytorch-22.10: /cvmfs/singularity.metacentrum.cz/NGC/PyTorch:22.10-py3.SIF
  pytorch-22.12: /cvmfs/singularity.metacentrum.cz/NGC/PyTorch:22.12-py3.SIF
  pytorch-23.02: /cvmfs/singularity.metacentrum.cz/NGC/PyTorch:23.02-py3.SIF
  pytorch-23.03: /cvmfs/singularity.metacentrum.cz/NGC/PyTorch:23.03-py3.SIF
  pytorch-23.05: /cvmfs/singularity.metacentrum.cz/NGC/PyTorch:23.05-py3.SIF
  pytorch-23.08: /cvmfs/singularity.metacentrum.cz/NGC/PyTorch:23.08-py3.SIF
  pytorch-23.11: /cvmfs/singularity.metacentrum.cz/NGC/PyTorch:23.11-py3.SIF
  pytorch-24.04: /cvmfs/singularity.metacentrum.cz/NGC/PyTorch:24.04-py3.SIF
  pytorch-24.10: /cvmfs/singularity.metacentrum.cz/NGC/PyTorch:24.10-py3.SIF
  pytorch-25.02: /cvmfs/singularity.metacentrum.cz/NGC/PyTorch:25.02-py3.SIF
  pytorch-25.10: /cvmfs/singularity.metacentrum.cz/NGC/PyTorch:25.10-py3.SIF
  pytorch-26.02: /cvmfs/singularity.metacentrum.cz/NGC/PyTorch:26.02-py3.SIF
  tensorflow-20.09-tf2: /cvmfs/singularity.metacentrum.cz/NGC/TensorFlow:20.09-tf2-py3.SIF
  tensorflow-20.12-tf2: /cvmfs/singularity.metacentrum.cz/NGC/TensorFlow:20.12-tf2-py3.SIF
  tensorflow-21.02-tf2: /cvmfs/singularity.metacentrum.cz/NGC/TensorFlow:21.02-tf2-py3.SIF
  tensorflow-21.03-tf2: /cvmfs/singularity.metacentrum.cz/NGC/TensorFlow:21.03-tf2-py3.SIF
  tensorflow-21.04-tf2: /cvmfs/singularity.metacentrum.cz/NGC/TensorFlow:21.04-tf2-py3.SIF
  tensorflow-21.05-tf2: /cvmfs/singularity.metacentrum.cz/NGC/TensorFlow:21.05-tf2-py3.SIF
  tensorflow-21.08-tf2: /cvmfs/singularity.metacentrum.cz/NGC/TensorFlow:21.08-tf2-py3.SIF
  tensorflow-21.09-tf2: /cvmfs/singularity.metacentrum.cz/NGC/TensorFlow:21.09-tf2-py3.SIF
  tensorflow-21.11-tf2: /cvmfs/singularity.metacentrum.cz/NGC/TensorFlow:21.11-tf2-py3.SIF
  tensorflow-21.12-tf2: /cvmfs/singularity.metacentrum.cz/NGC/TensorFlow:21.12-tf2-py3.SIF
  tensorflow-22.01-tf2: /cvmfs/singularity.metacentrum.cz/NGC/TensorFlow:22.01-tf2-py3.SIF
  tensorflow-22.04-tf2: /cvmfs/singularity.metacentrum.cz/NGC/TensorFlow:22.04-tf2-py3.SIF
  tensorflow-22.08-tf2: /cvmfs/singularity.metacentrum.cz/NGC/TensorFlow:22.08-tf2-py3.SIF
  tensorflow-22.12-tf2: /cvmfs/singularity.metacentrum.cz/NGC/TensorFlow:22.12-tf2-py3.SIF
  tensorflow-23.02-tf2: /cvmfs/singularity.metacentrum.cz/NGC/TensorFlow:23.02-tf2-py3.SIF
  tensorflow-23.03-tf2: /cvmfs/singularity.metacentrum.cz/NGC/TensorFlow:23.03-tf2-py3.SIF
  tensorflow-23.05-tf2: /cvmfs/singularity.metacentrum.cz/NGC/TensorFlow:23.05-tf2-py3.SIF
  tensorflow-23.08-tf2: /cvmfs/singularity.metacentrum.cz/NGC/TensorFlow:23.08-tf2-py3.SIF
  tensorflow-23.11-tf2: /cvmfs/singularity.metacentrum.cz/NGC/TensorFlow:23.11-tf2-py3.SIF
  tensorflow-24.03-tf2: /cvmfs/singularity.metacentrum.cz/NGC/TensorFlow:24.03-tf2-py3.SIF
  tensorflow-24.04-tf2: /cvmfs/singularity.metacentrum.cz/NGC/TensorFlow:24.04-tf2-py3.SIF
  tensorflow-24.10-tf2: /cvmfs/singularity.metacentrum.cz/NGC/TensorFlow:24.10-tf2-py3.SIF
  tensorflow-25.02-tf2: /cvmfs/singularity.metacentrum.cz/NGC/TensorFlow:25.02-tf2-py3.SIF
  tensorflow-20.09-tf1: /cvmfs/singularity.metacentrum.cz/NGC/TensorFlow:20.09-tf1-py3.SIF
  tensorflow-21.02-tf1: /cvmfs/singularity.metacentrum.cz/NGC/TensorFlow:21.02-tf1-py3.SIF

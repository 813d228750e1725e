description: ISIS, the cluster of ANITI in Toulouse
sources:
  - https://doc.aniti.fr/cluster_EN
  - The site's guide to machine-learning frameworks on GPUs
kind: slurm
ssh: isis.aniti.fr
purge_modules: true
modules: [singularity/3.8.3]
runtime: singularity
sif: {build: upload, pull: login}
cpus_directive: cpus-per-gpu

# The site publishes no time limit, ratio or price, nor the CPUs and memory of a GPU node.
queues:
  CPU-Nodes:
    max_nodes: 4
    node: {gpus: 0, cpus: 72, memory: 368GB}
  GPU-Nodes:
    max_nodes: 3
    node: {gpus: 3, gpu_model: Quadro RTX 8000, gpu_memory: 48GB}
    memory_per_cpu: 10240MB
    directives: {gres-flags: enforce-binding}

images:
  tensorflow-21.03-tf2: /logiciels/containerCollections/CUDA11/tf2-NGC-21-03-py3.sif
  pytorch-21.03: /logiciels/containerCollections/CUDA11/pytorch-NGC-21-03-py3.sif
  pytorch-22.03: /logiciels/containerCollections/CUDA11/pytorch-NGC-22-03-py3.sif
  julia-1.5.2: /logiciels/containerCollections/CUDA11/julia-1.5.2-NGC.sif

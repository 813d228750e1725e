description: Nautilus, of the National Research Platform
sources:
  - https://nrp.ai/documentation/userdocs/start/policies
  - https://nrp.ai/documentation/userdocs/running/gpu-pods
  - The site's tutorials, GitHub nrp-nautilus/nrp-training
kind: kubernetes
storage_class: rook-ceph-block
# Block storage can't be shared between pods.
results: {storage_class: rook-cephfs-central}
data_volume: {storage_class: rook-cephfs-central}
ingress: {class: haproxy}
node: {gpus: 8}
bare_pod: {gpus: 2, cpus: 16, memory: 32GB}
limit_margin: 0.2

# A pod that asks for nvidia.com/gpu gets none of these. The A100 needs a reservation, and the GH200 an arm64 image.
gpu_resources:
  A40: nvidia.com/a40
  A100: nvidia.com/a100
  RTX A6000: nvidia.com/rtxa6000
  Quadro RTX 8000: nvidia.com/rtx8000
  GH200: nvidia.com/gh200
  mig-small: nvidia.com/mig-small
# Others are chosen by the node's label. The site has more models than these, so there is no `gpu_models`.
gpu_types:
  GTX 1080 Ti: NVIDIA-GeForce-GTX-1080-Ti
  RTX 2080 Ti: NVIDIA-GeForce-RTX-2080-Ti
  RTX 3090: NVIDIA-GeForce-RTX-3090
  RTX 4090: NVIDIA-GeForce-RTX-4090
  Quadro RTX 6000: Quadro-RTX-6000
  RTX A5000: NVIDIA-RTX-A5000
  T4: Tesla-T4
  A10: NVIDIA-A10
  L40: NVIDIA-L40

lacks:
  gpu_servers:
    reason: The site bans that, since Deployments are for pods that are mostly idle.
    fix: "Set `gpus: 0`, or make it a job."
  sleeping_jobs:
    reason: The site bans users whose jobs do.
    fix: Remove the sleep. To look inside the image, use `gpuyard shell`.

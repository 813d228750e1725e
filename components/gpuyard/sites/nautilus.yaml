description: Nautilus, the Kubernetes cluster of the National Research Platform
sources:
  - https://nrp.ai/documentation/userdocs/start/policies
  - https://nrp.ai/documentation/userdocs/running/gpu-pods
  - The site's tutorials, GitHub nrp-nautilus/nrp-training
kind: kubernetes
storage_class: rook-ceph-block
ingress: {class: haproxy}
node: {gpus: 8}
bare_pod: {gpus: 2, cpus: 16, memory: 32GB}
limit_margin: 0.2

lacks:
  gpu_servers:
    reason: The site bans that, since Deployments are for pods that are mostly idle.
    fix: "Set `gpus: 0`, or make it a job."
  sleeping_jobs:
    reason: The site bans users whose jobs do.
    fix: Remove the sleep. To look inside the image, use `gpuyard shell`.

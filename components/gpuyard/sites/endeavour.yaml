description: Endeavour, of computer science at Virginia Tech
sources:
  - The department's guide "HowTo:CS Launch GPU"
kind: kubernetes
domain: endeavour.cs.vt.edu
# The site publishes nothing on its GPUs, quotas, ratios, storage classes, ingress class or TLS,
# so those keep Kubernetes' defaults.

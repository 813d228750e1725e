description: Each site's rules, for job scripts and for all that makes pods on Kubernetes
runtime:
  name: python
  options:
    virtualenv: ../.runtime

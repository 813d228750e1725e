name: gpuyard
description: GPU work on shared clusters
runtime:
  name: python
  options:
    virtualenv: .venv
stackConfigDir: stacks
backend:
  # Without `metadata=skip`, each write of the state also takes checksums that nothing reads.
  url: file://.state?metadata=skip
options:
  refresh: always
plugins:
  providers:
    - name: gpuyard
      path: .venv/bin

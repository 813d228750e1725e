name: gpuyard
description: GPU work on shared clusters
runtime:
  name: python
  options:
    virtualenv: .venv
stackConfigDir: stacks
backend:
  url: file://.state
options:
  refresh: always
plugins:
  providers:
    - name: gpuyard
      path: .venv/bin

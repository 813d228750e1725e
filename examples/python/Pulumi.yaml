name: sweep
description: gpuyard's components in a program of your own
runtime:
  name: python
  options:
    virtualenv: ../../.venv
options:
  refresh: always
plugins:
  providers:
    - name: gpuyard
      path: ../../.venv/bin

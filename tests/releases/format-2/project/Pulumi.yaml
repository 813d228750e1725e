name: gpuyard
description: GPU work on shared clusters
runtime:
  name: python
  options:
    toolchain: pip
    # Two scripts that lead to gpuyard, wherever it is installed.
    virtualenv: .runtime
stackConfigDir: stacks
backend:
  # Without `metadata=skip`, each write of the state also takes checksums that nothing reads.
  url: file://.state?metadata=skip
options:
  # So that a plain `pulumi up` repairs what was changed by hand.
  refresh: always
plugins:
  providers:
    - name: gpuyard
      path: .runtime/bin

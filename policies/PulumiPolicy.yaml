description: Each site's GPU, CPU and memory ratios, and its queue limits
runtime:
  name: python
  options:
    virtualenv: ../.venv

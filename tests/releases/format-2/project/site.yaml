kind: pbs
per_gpu: {cpus: 4, memory: 16GB, rule: cap}
queues:
  gpu: {max_time: 24h, node: {gpus: 4, cpus: 32, memory: 256GB}}

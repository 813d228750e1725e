# Fine-tunes a small language model on a folder of your texts, on nodes that have no internet. See README.md.
config:
  gpuyard:clusters:
    here: {kind: local} # yours: any Slurm or PBS cluster does too

  gpuyard:data:
    model: {huggingface: distilbert/distilgpt2, include: ["*.json", "*.txt", model.safetensors], exclude: "*/*"}
    texts: {path: examples/finetune/texts}

  gpuyard:jobs:
    finetune:
      conda: examples/finetune/environment.yml
      code: examples/finetune/src
      data: [model, texts]
      gpus: 0 # 1, where there is one
      memory: 4GB
      time: 20m
      run: python finetune.py "$DATA_TEXTS"

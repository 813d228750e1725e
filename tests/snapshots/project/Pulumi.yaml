name: gpuyard

"""Sums one number from every GPU of every node. Start it with torchrun."""

import os

import torch
import torch.distributed as distributed

has_gpu = torch.cuda.is_available()
distributed.init_process_group("nccl" if has_gpu else "gloo")
total = torch.tensor([distributed.get_rank() + 1.0], device=f"cuda:{os.environ['LOCAL_RANK']}" if has_gpu else "cpu")
distributed.all_reduce(total)
print(f"rank {distributed.get_rank()} of {distributed.get_world_size()}: the sum is {total.item():g}")
distributed.destroy_process_group()

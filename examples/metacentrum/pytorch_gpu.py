"""Multiplies matrices on the GPU. What it leaves in SCRATCHDIR is copied to OUTPUT_DIR."""

import os
from pathlib import Path

import torch

print(torch.cuda.get_device_name(), "with compute capability", torch.cuda.get_device_capability())
matrix = torch.rand(1024, 1024, device="cuda")
torch.save((matrix @ matrix).cpu(), Path(os.environ["SCRATCHDIR"], "product.pt"))

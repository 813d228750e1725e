"""Finds the minimum of (x - 3)^2 by gradient descent."""

import os
import sys

rate, x = float(sys.argv[1]), 0.0
for _ in range(100):
    x -= rate * 2 * (x - 3)
print(f"x = {x:.2f} on {os.environ['WORLD_SIZE']} GPUs, with a token of {len(os.environ['HF_TOKEN'])} characters")

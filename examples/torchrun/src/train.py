"""Data-parallel training that saves a checkpoint when it is warned of the time limit, and resumes from it."""

import argparse
import os
import signal
import socket
import threading
import time
from pathlib import Path

import torch
import torch.distributed as dist

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--steps", type=int, default=100)
parser.add_argument("--pause", type=float, default=0, help="seconds added to each step, to outlast a time limit")
options = parser.parse_args()

# Only a process that has a handler is sent the warning.
warned = threading.Event()
signal.signal(signal.SIGUSR2, lambda *_: warned.set())

dist.init_process_group("gloo")
rank = dist.get_rank()


def say(text: str) -> None:
    print(f"rank {rank} on {socket.gethostname()}: {text}\n", end="", flush=True)


def summed(number: int) -> int:
    total = torch.tensor(number)
    dist.all_reduce(total)
    return int(total)


say(f"met at {os.environ['MASTER_ADDR']}; the {dist.get_world_size()} ranks add up to {summed(rank)}")
line, done = torch.nn.Linear(1, 1), 0
checkpoint = Path(os.environ["OUTPUT_DIR"], "checkpoint.pt")
if checkpoint.exists():
    saved = torch.load(checkpoint)
    line.load_state_dict(saved["weights"])
    done = saved["done"]
    say(f"restart {os.environ['RESTART_COUNT']} resumes after step {done}")
model = torch.nn.parallel.DistributedDataParallel(line)
optimizer = torch.optim.SGD(model.parameters(), lr=0.05)

# The warning reaches each node at its own moment, so the ranks agree on the step to stop at.
while done < options.steps and summed(int(warned.is_set())) < dist.get_world_size():
    x = torch.randn(64, 1)
    optimizer.zero_grad()
    torch.nn.functional.mse_loss(model(x), 3 * x + 2).backward()
    optimizer.step()
    done += 1
    time.sleep(options.pause)

if rank == 0:
    torch.save({"weights": line.state_dict(), "done": done}, checkpoint.with_suffix(".part"))
    checkpoint.with_suffix(".part").replace(checkpoint)
dist.barrier()
ending = "finished" if done == options.steps else "was warned"
say(f"{ending} after step {done}, with y = {line.weight.item():.2f}x + {line.bias.item():.2f}")
dist.destroy_process_group()

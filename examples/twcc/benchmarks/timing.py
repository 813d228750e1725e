"""What the three benchmarks share. The oldest of their images has Python 3.6."""

import argparse
import time
from typing import Callable  # noqa: UP035


def options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description="Trains ResNet-50 on random images, and reports the speed.")
    parser.add_argument("--batch-size", type=int, default=32, help="for each GPU")
    parser.add_argument("--steps", type=int, default=50)
    return parser.parse_args()


def report(step: Callable[[], float], asked: argparse.Namespace, rank: int, size: int) -> None:
    """`step` returns its loss as a number, which makes it wait for the GPU."""
    for _ in range(5):
        step()
    start = time.perf_counter()
    for _ in range(asked.steps):
        step()
    speed = asked.steps * asked.batch_size * size / (time.perf_counter() - start)
    if rank == 0:
        print(f"{speed:.0f} images a second on {size} GPUs")

"""A program that would leave its GPUs idle, or that needs one and has none."""

import re
from collections.abc import Iterator
from pathlib import PurePosixPath

from gpuyard.findings import Finding
from gpuyard.mistakes.reading import Reading
from gpuyard.mistakes.steps import PYTHON

_SPREADS_ITSELF = (
    r"(?<!Distributed)DataParallel|data_parallel|spawn|device_map|device_count|cuda:[1-9{%]|cuda['\"], *\w|subprocess"
    r"|multiprocessing|concurrent\.futures|os\.system|CUDA_VISIBLE|import_module|__import__|elastic_launch|list_physical"
    r"|\b(jax|tensorflow|keras|\w*lightning\w*|transformers|diffusers|trl|vllm|ray|ultralytics|hydra|submitit|fastai|dask)\b"
)
_NEEDS_A_GPU = r"""(?m)^[^#\n]*(\.cuda\(\)|\.to\(['"]cuda|torch\.device\(['"]cuda(:0)?['"]\))"""


def check(reading: Reading) -> Iterator[Finding]:
    job = reading.job
    pythons = [step for step in reading.steps if step.python]
    for step, reach in reading.reaches if len(pythons) == 1 else ():
        is_alone = PYTHON.fullmatch(PurePosixPath(step.program).name) or step.program.endswith(".py")
        is_launched = job.spec.launch == "per-gpu" or re.search(
            r"torch\.distributed|srun|mpirun|&|CUDA_VIS", reading.text.replace("&&", "").replace(">&", "")
        )
        if (
            job.request.gpus > 1
            and is_alone
            and not is_launched
            and "torch" in reach.imports
            and not reach.says(_SPREADS_ITSELF)
        ):
            cause = f"it has {job.request.gpus} GPUs on a node, and its one process would use only one."
            is_ready = reach.says("init_process_group|accelerate|deepspeed")
            fix = "Start it with `torchrun` in place of `python`." if is_ready else "Write `gpus: 1`."
            yield reading.finding(step, "idle-gpus", False, cause, fix)
        if (
            not job.request.gpus
            and reach.says(_NEEDS_A_GPU)
            and not reach.says(r"is_available|\bcpu['\"]|(use|no)[_-](cuda|gpu)")
        ):
            yield reading.finding(
                step, "no-gpu", False, "its Python uses CUDA, and it asks for no GPU.", "Add `gpus: 1`."
            )

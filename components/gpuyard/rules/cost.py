"""The most that a workload can cost."""

from dataclasses import dataclass

from gpuyard.plan.model import AnyWorkload
from gpuyard.spec.workloads import Job


@dataclass(frozen=True)
class Cost:
    amount: float
    unit: str

    def __str__(self) -> str:
        return f"{self.amount:,.2f} {self.unit}"


def cost_of(workload: AnyWorkload) -> Cost | None:
    """Arrays, sweeps and restarts multiplied out. None where the site has no price, or the workload no time limit."""
    request, charging = workload.request, workload.cluster.spec.charging
    if charging is None or request.time_s is None:
        return None
    spec = workload.spec
    starts = spec.points * (1 + (spec.requeue.max if spec.requeue else 0)) if isinstance(spec, Job) else 1
    gpu_hours = starts * request.nodes * request.gpus * request.time_s / 3600
    return Cost(round(gpu_hours * charging.per_gpu_hour, 2), charging.unit)

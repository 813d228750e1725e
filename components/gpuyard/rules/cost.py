"""The most that a workload can cost."""

import math
from dataclasses import dataclass, replace

from gpuyard.plan.directives import is_exclusive
from gpuyard.plan.model import AnyWorkload, Request
from gpuyard.spec.cluster import Cluster
from gpuyard.spec.limits import Charging


@dataclass(frozen=True)
class Cost:
    amount: float
    unit: str

    def __str__(self) -> str:
        return f"{self.amount:,.2f} {self.unit}"


def cost_of(workload: AnyWorkload) -> Cost | None:
    return price(workload.whole_request, workload.cluster.spec)


def hourly(request: Request, cluster: Cluster) -> Cost | None:
    return of_holding(request, cluster, 3600)


def of_holding(request: Request, cluster: Cluster, seconds: int) -> Cost | None:
    return price(replace(request, time_s=seconds, points=1, restarts=0), cluster)


def price(request: Request, cluster: Cluster) -> Cost | None:
    """Counts every point and restart. Returns None if the site has no price, or the request no time limit."""
    charging = charging_of(request, cluster)
    if charging is None or request.time_s is None:
        return None
    if (rate := charging.per_gpu_hour if charging.per_cpu_hour is None else charging.per_cpu_hour) is None:
        return None
    if charging.discount and request.nodes >= charging.discount.from_nodes:
        rate *= charging.discount.factor
    hours = request.points * (1 + request.restarts) * max(request.time_s, charging.min_time or 0) / 3600
    return Cost(round(rate * hours * request.nodes * charged_shares(request, cluster), 2), charging.unit)


def charging_of(request: Request, cluster: Cluster) -> Charging | None:
    return cluster.queue_or_cluster(request.queue).charging or cluster.charging


def holds_whole_nodes(request: Request, cluster: Cluster) -> bool:
    queue = cluster.queue_or_cluster(request.queue)
    nodes = request.nodes * math.ceil(max(request.gpus, 1) / (queue.node.gpus or request.gpus or 1))
    return nodes >= (queue.whole_nodes_from or math.inf) or is_exclusive(request, cluster)


def charged_shares(request: Request, cluster: Cluster) -> float:
    """Returns the number of GPUs that are charged on each node, or of CPUs in a queue that charges by CPU."""
    node, ratio = cluster.queue_or_cluster(request.queue).node, cluster.ratio_in(request.queue)
    charging = charging_of(request, cluster) or Charging(unit="GPUs", round_up=True)
    by_cpu = charging.per_cpu_hour is not None
    own, of_a_node = (request.cpus or 1, node.cpus) if by_cpu else (request.gpus, node.gpus)
    if of_a_node and holds_whole_nodes(request, cluster):
        return math.ceil(max(own, 1) / of_a_node) * of_a_node
    shares = []
    for key, requested in (("cpus", request.cpus), ("memory", request.memory_mib)):
        is_charged = ratio and not by_cpu and ratio.rule_for(key) == "charged"
        if requested and (each := getattr(charging, key) or (is_charged and getattr(ratio, key))):
            shares.append(math.ceil(requested / each) if charging.round_up else requested / each)
    return float(max([own, *shares]))

"""A GPU model in a site's own words."""

from gpuyard.plan.model import AnyWorkload
from gpuyard.plan.requests import same_model


def site_word(workload: AnyWorkload) -> str | None:
    """What the cluster's `gpu_types` calls the model that the workload asks for, or that its queue has."""
    request = workload.request
    model = request.gpu_model or workload.cluster.spec.queue_or_cluster(request.queue).node.gpu_model or ""
    return next((word for name, word in workload.cluster.spec.gpu_types.items() if same_model(name, model)), None)

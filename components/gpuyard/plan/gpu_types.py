"""A GPU model in a site's own words."""

from gpuyard.plan.gpu_models import word_for
from gpuyard.plan.model import AnyWorkload


def site_word(workload: AnyWorkload) -> str | None:
    """What the cluster's `gpu_types` calls the model that the workload asks for, or that its queue has."""
    request, cluster = workload.request, workload.cluster.spec
    node = cluster.queue_or_cluster(request.queue).node
    words = (word_for(model, cluster.gpu_types, node) for model in (request.gpu_model, node.gpu_model) if model)
    return next(filter(None, words), None)

"""A GPU model in a site's own words."""

from gpuyard.plan.model import AnyWorkload
from gpuyard.plan.requests import same_model


def site_word(workload: AnyWorkload) -> str | None:
    """What the cluster's `gpu_types` calls the model that the workload asks for."""
    model = workload.request.gpu_model or ""
    return next((word for name, word in workload.cluster.spec.gpu_types.items() if same_model(name, model)), None)

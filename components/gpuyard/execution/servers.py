"""What services and notebooks have in common on Kubernetes and on Podman hosts."""

from gpuyard.plan.model import AnyWorkload
from gpuyard.spec.workloads import Notebook, Service

TOKEN_VARIABLE = "JUPYTER_TOKEN"
SERVICE_TOKEN = "GPUYARD_TOKEN"
OPEN_NOTEBOOK = "Jupyter answers without its token"
FIX_OPEN_NOTEBOOK = "Remove the setting that empties the token, from `run` or from the image's Jupyter configuration."
FIX_CRASH = "Mend its command or its image. A notebook's image needs JupyterLab."


def secret_names(workload: AnyWorkload) -> list[str]:
    """A notebook's token is a secret where the notebook is a server. Under a scheduler, each run makes its own."""
    token = [TOKEN_VARIABLE] if isinstance(workload.spec, Notebook) else []
    token += [SERVICE_TOKEN] if isinstance(workload.spec, Service) and workload.spec.token else []
    return sorted({*workload.spec.secrets, *token})

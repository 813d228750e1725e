"""What services and notebooks have in common on Kubernetes and on Podman hosts."""

from gpuyard.plan.model import AnyWorkload

TOKEN_VARIABLE = "JUPYTER_TOKEN"
OPEN_NOTEBOOK = "Jupyter answers without its token"
FIX_OPEN_NOTEBOOK = "Remove the setting that empties the token, from `run` or from the image's Jupyter configuration."
FIX_CRASH = "Mend its command or its image. A notebook's image needs JupyterLab."


def secret_names(workload: AnyWorkload) -> list[str]:
    """Its own, and a notebook's token."""
    token = [TOKEN_VARIABLE] if workload.request.kind == "notebook" else []
    return sorted({*workload.spec.secrets, *token})

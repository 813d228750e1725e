"""The names, labels and addresses of a workload's objects."""

import re

from gpuyard.plan.build_inputs import short_hash
from gpuyard.plan.model import AnyWorkload, Identity, Server

STACK_LABEL = "gpuyard/stack"
CLUSTER_LABEL = "gpuyard/cluster"
WORKLOAD_LABEL = "gpuyard/workload"
INSTANCE_LABEL = "app.kubernetes.io/instance"
MANAGER_LABEL = "app.kubernetes.io/managed-by"
CONTAINER = "main"
TOKEN_VARIABLE = "JUPYTER_TOKEN"


def object_name(workload: AnyWorkload) -> str:
    return workload.identity.prefixed(workload.name)


def pull_secret_name(workload: AnyWorkload) -> str:
    # No workload's name has a dot, so this can't be another one's Secret.
    return f"{object_name(workload)}.pull"


def claim_name(server: Server) -> str:
    assert server.spec.storage
    return server.identity.prefixed(server.spec.storage.of or server.name)


def label_value(text: str, longest: int = 63) -> str:
    return re.sub(r"[^A-Za-z0-9_.-]", ".", text)[:longest].strip("_.-")


def stack_label(identity: Identity) -> str:
    return f"{label_value(str(identity), 50)}-{short_hash(str(identity))[:6]}".lstrip("-")


def selector(name: str) -> dict[str, str]:
    return {"gpuyard/app": name}


def labels(workload: AnyWorkload) -> dict[str, str]:
    return {
        INSTANCE_LABEL: object_name(workload),
        MANAGER_LABEL: "gpuyard",
        STACK_LABEL: stack_label(workload.identity),
        CLUSTER_LABEL: label_value(workload.cluster.name),
        WORKLOAD_LABEL: workload.name,
    }


def host(server: Server) -> str | None:
    domain = server.cluster.spec.domain
    return f"{object_name(server)}.{domain}" if domain and server.spec.public else None


def url(server: Server) -> str | None:
    """None for a server that is reached only by forwarding its port."""
    ingress = server.cluster.spec.ingress
    port = f":{ingress.port}" if ingress.port else ""
    return f"http{'s' * ingress.secure}://{host(server)}{port}/" if host(server) else None

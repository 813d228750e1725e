"""The names, labels and addresses of a workload's objects."""

import re

from gpuyard.backends.kubernetes.cluster import KubernetesCluster
from gpuyard.plan.model import AnyWorkload, Identity, Server
from gpuyard.plan.short_hash import short_hash
from gpuyard.spec.pod_keys import MAIN_CONTAINER

STACK_LABEL = "gpuyard/stack"
CLUSTER_LABEL = "gpuyard/cluster"
WORKLOAD_LABEL = "gpuyard/workload"
INSTANCE_LABEL = "app.kubernetes.io/instance"
MANAGER_LABEL = "app.kubernetes.io/managed-by"
ROLE_LABEL = "gpuyard/role"
SUPPORT_ROLE = "support"
RUN_LABEL = "gpuyard/run"
POINT_LABEL = "gpuyard/point"
QUEUE_LABEL = "kueue.x-k8s.io/queue-name"
JOB_LABEL = "batch.kubernetes.io/job-name"
RANK_ANNOTATION = "batch.kubernetes.io/job-completion-index"
STOPPED_ANNOTATION = "gpuyard/stopped"
CANCELLED_ANNOTATION = "gpuyard/cancelled"
CONTAINER = MAIN_CONTAINER
GUARD = "guard"
OUR_CONTAINERS = (CONTAINER, "prepare", "stage")


def object_name(workload: AnyWorkload) -> str:
    return workload.identity.prefixed(workload.name)


def secret_name(workload: AnyWorkload) -> str:
    # No workload's name has a dot. A job that becomes a service must not delete the service's Secret.
    return object_name(workload) + ".job" * (workload.request.kind == "job") + workload.one_run.secrets_suffix


def pull_secret_name(workload: AnyWorkload) -> str:
    return f"{secret_name(workload)}.pull"


def power_name(deployment: str) -> str:
    """Names the ConfigMap that marks a server as stopped, and the account with which its pod stops itself."""
    return f"{deployment}.power"


def nodes_name(job: AnyWorkload) -> str:
    """Names the headless Service through which a job's nodes find each other."""
    return f"{object_name(job)}-nodes"


def claim_of_the_stack(stack_label: str) -> str:
    """Names the ConfigMap that says whose the label is, and whose turn it is."""
    return f"stack.{short_hash(stack_label)}"


def results_name(identity: Identity) -> str:
    return f"results.{short_hash(str(identity))[:6]}"


def data_name(identity: Identity) -> str:
    return f"data.{short_hash(str(identity))[:6]}"


def claim_name(server: Server) -> str:
    assert server.spec.storage
    return server.identity.prefixed(server.spec.storage.of or server.name)


def label_value(text: str, longest: int = 63) -> str:
    return re.sub(r"[^A-Za-z0-9_.-]", ".", text)[:longest].strip("_.-")


def stack_label(identity: Identity) -> str:
    return f"{label_value(str(identity), 50)}-{short_hash(str(identity))[:6]}".lstrip("-")


def selector(name: str) -> dict[str, str]:
    return {"gpuyard/app": name}


def stack_labels(stack: str) -> dict[str, str]:
    return {MANAGER_LABEL: "gpuyard", STACK_LABEL: stack}


def labels(workload: AnyWorkload) -> dict[str, str]:
    return {
        INSTANCE_LABEL: object_name(workload),
        **stack_labels(stack_label(workload.identity)),
        CLUSTER_LABEL: label_value(workload.cluster.name),
        WORKLOAD_LABEL: workload.name,
    }


def host(server: Server) -> str | None:
    domain, own = server.on(KubernetesCluster).domain, getattr(server.spec, "host", None)
    return (own or (domain and f"{object_name(server)}.{domain}")) if server.spec.public else None


def url(server: Server) -> str | None:
    """Returns None for a server that is reached only by forwarding its port."""
    ingress = server.on(KubernetesCluster).ingress
    port = f":{ingress.port}" if ingress.port else ""
    return f"http{'s' * ingress.secure}://{host(server)}{port}/" if host(server) else None

"""The keys and capabilities of a Kubernetes cluster."""

from collections.abc import Hashable, Mapping
from typing import Literal, Self

from pydantic import Field, model_validator

from gpuyard.plan.gpu_models import resource_for
from gpuyard.plan.model import Request
from gpuyard.spec.base import BadValueError, DnsLabel, Line, Model, Port, TextOrNumber, Whole
from gpuyard.spec.capabilities import (
    IF_UNUSED,
    IGNORED_WITHOUT_A_SCHEDULER,
    JOB_KEYS,
    POD_KEYS,
    REFUSED_WITHOUT_A_SCHEDULER,
    SERVER_KEYS,
    Capabilities,
    KeyAdvice,
)
from gpuyard.spec.cluster import Cluster
from gpuyard.spec.limits import Word
from gpuyard.spec.pod_keys import Domain, Toleration
from gpuyard.spec.units import Memory
from gpuyard.spec.workloads import Notebook, Workload


class Gateway(Model):
    name: Word = Field(description="The Gateway that routes attach to.")
    namespace: DnsLabel | None = Field(None, description="Its namespace, where that isn't the workload's.")
    listener: Word | None = Field(None, description="One of its listeners.")


class Ingress(Model):
    class_name: Word | None = Field(None, alias="class", description="The IngressClass.")
    gateway: Gateway | None = Field(None, description="Make an HTTPRoute on this Gateway, and no Ingress.")
    tls: bool = Field(False, description="Serve HTTPS, with the controller's certificate by default.")
    tls_secret: Word | None = Field(None, description="A Secret with the certificate. Implies `tls`.")
    issuer: Word | None = Field(None, description="A cert-manager ClusterIssuer. Implies `tls`.")
    port: Port | None = Field(None, description="The port in URLs, where it isn't 80 or 443.")
    annotations: dict[Line, TextOrNumber] = Field({}, description="Added to every Ingress or HTTPRoute.")

    @property
    def secure(self) -> bool:
        return bool(self.tls or self.tls_secret or self.issuer)

    @model_validator(mode="after")
    def _gateway_has_its_own_settings(self) -> Self:
        if self.gateway and (self.class_name or self.tls_secret or self.issuer):
            cause = "a Gateway has its own class and certificate."
            raise BadValueError(cause, "Remove `class`, `tls_secret` and `issuer`.", key="gateway")
        return self


class Results(Model):
    size: Memory = Field(10240, description="The volume's size: 10GB by default.")
    storage_class: Word | None = Field(None, description="Its StorageClass; by default, the cluster's.")
    access: Literal["ReadWriteMany", "ReadWriteOnce"] = Field(
        "ReadWriteMany", description="With ReadWriteOnce, only jobs on one machine can run at a time."
    )


class DataVolume(Results):
    size: Memory = Field(20480, description="The volume's size: 20GB by default.")


class KubernetesCluster(Cluster):
    capabilities = Capabilities(
        title="Kubernetes",
        honoured={
            "job": f"{JOB_KEYS} {POD_KEYS} shm_size queue requeue schedule",
            "service": f"{SERVER_KEYS} {POD_KEYS} ready replicas host token",
            "notebook": f"{SERVER_KEYS} {POD_KEYS} idle_timeout venv conda",
        },
        ignored=(KeyAdvice("hosts", IF_UNUSED), *IGNORED_WITHOUT_A_SCHEDULER),
        refused=(
            KeyAdvice("nodes", "Use a service's `replicas`, or a job."),
            KeyAdvice("setup teardown", "A pod has no host to run it on. Put it in `run`."),
            KeyAdvice("scratch output pythonpath", "Remove it. Use `mounts` and `env`."),
            *REFUSED_WITHOUT_A_SCHEDULER,
        ),
        keys_beside_the_work="context namespace domain ingress storage_class results data_volume enforce",
        needs_registry=True,
        needs_image=True,
    )

    context: Line | None = Field(None, description="The kubeconfig's context; by default, the current one.")
    namespace: DnsLabel | None = Field(None, description="By default, the context's.")
    domain: Domain | None = Field(None, description="A notebook answers at <name>.<domain>.")
    ingress: Ingress = Field(default_factory=Ingress, description="How that address is served.")
    gpu_resource: Word = Field("nvidia.com/gpu", description="The resource name of a GPU; on Podman, its CDI kind.")
    gpu_resources: dict[Line, Word] = Field({}, description="The models that have a resource name of their own.")
    gpu_label: Word = Field("nvidia.com/gpu.product", description="The node label that holds the GPU model.")
    runtime_class: Word | None = Field(None, description="The RuntimeClass of pods with GPUs.")
    tolerations: tuple[Toleration, ...] = Field((), description="Tolerations of pods with GPUs.")
    node_selector: dict[Line, TextOrNumber] = Field({}, description="Labels that every pod's node must have.")
    storage_class: Word | None = Field(None, description="The StorageClass of a workload's own volume.")
    fs_group: Whole | None = Field(None, ge=0, description="The group given volumes, for non-root images.")
    results: Results = Field(default_factory=Results, description="The volume that holds jobs' OUTPUT_DIR.")
    data_volume: DataVolume = Field(
        default_factory=DataVolume, description="The volume that holds data, without `data_dir`."
    )
    helper_image: Line | None = Field(
        None, description="A small image with sh, tar and python3, for helper pods; by default, the workload's."
    )
    enforce: bool = Field(
        False, description="For an administrator: have the cluster itself apply these rules to the whole namespace."
    )

    @property
    def pool(self) -> Hashable:
        return self.context, self.namespace

    @property
    def has_resources_of_its_own(self) -> bool:
        return self.enforce

    @property
    def shares_its_nodes(self) -> bool:
        return True

    @property
    def gpu_resource_names(self) -> list[str]:
        return sorted({self.gpu_resource, *self.gpu_resources.values()})

    def beyond_the_request(self, request: Request, spec: Workload) -> Request:
        from gpuyard.backends.kubernetes.pass_through import whole_request

        return whole_request(request, spec.pod, self.resource_of(request.gpu_model), self.gpu_resource_names)

    @property
    def gpu_selection(self) -> Literal["label"]:
        return "label"

    @property
    def gpu_words(self) -> Mapping[str, str]:
        return self.gpu_types | self.gpu_resources

    @property
    def pinned_gpu_model(self) -> str | None:
        return self.node_selector.get(self.gpu_label)

    def resource_of(self, gpu_model: str | None) -> str:
        return resource_for(gpu_model, self.gpu_resources) or self.gpu_resource

    def key_that_says_amd(self, gpu_model: str | None) -> str | None:
        return "gpu_resource" if self.resource_of(gpu_model).startswith("amd.com/") else None

    def fix_for_plain_http(self, notebook: Notebook) -> str | None:
        if self.domain and self.domain.rpartition(".")[2] != "localhost" and not self.ingress.secure:
            return "Set `public: false` and use `gpuyard open`, or add `ingress: {tls: true}` to the cluster."
        return None

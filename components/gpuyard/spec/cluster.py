"""A cluster. A site profile has the same keys, and supplies their defaults."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from gpuyard.backends.batch.cluster import BatchKeys
from gpuyard.backends.hosts.cluster import PodmanKeys
from gpuyard.spec.base import (
    BadValueError,
    ClusterPath,
    DnsLabel,
    Env,
    Line,
    Lines,
    Model,
    Platform,
    Port,
    Text,
    Whole,
    matching,
)
from gpuyard.spec.limits import Limits, Waivers, Word
from gpuyard.spec.units import Memory

Kind = Literal["kubernetes", "slurm", "pbs", "podman"]
Domain = Annotated[
    Line,
    matching(
        r"[a-z0-9]([a-z0-9-]*[a-z0-9])?(\.[a-z0-9]([a-z0-9-]*[a-z0-9])?)*",
        "a domain",
        "Write it like gpu.example.edu: lower case, with no scheme or port.",
    ),
]


class Volume(Model):
    claim: Word | None = Field(None, description="An existing PersistentVolumeClaim, on Kubernetes.")
    path: ClusterPath | None = Field(None, description="A folder on the cluster's nodes.")

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if (self.claim is None) == (self.path is None):
            raise BadValueError("a volume is either a claim or a path.", "Give one of `claim` and `path`.")
        return self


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
    annotations: dict[Line, Text] = Field({}, description="Added to every Ingress or HTTPRoute.")

    @property
    def secure(self) -> bool:
        return bool(self.tls or self.tls_secret or self.issuer)

    @model_validator(mode="after")
    def _gateway_has_its_own_settings(self) -> Self:
        if self.gateway and (self.class_name or self.tls_secret or self.issuer):
            cause = "a Gateway has its own class and certificate."
            raise BadValueError(cause, "Remove `class`, `tls_secret` and `issuer`.", key="gateway")
        return self


class Toleration(Model):
    key: Line | None = Field(None, description="The taint's key.")
    operator: Literal["Equal", "Exists"] | None = Field(None, description="How its value is compared.")
    value: Text | None = Field(None, description="The taint's value.")
    effect: Literal["NoSchedule", "PreferNoSchedule", "NoExecute"] | None = Field(
        None, description="The taint's effect."
    )


class Results(Model):
    size: Memory = Field(10240, description="The volume's size: 10GB by default.")
    storage_class: Word | None = Field(None, description="Its StorageClass; by default, the cluster's.")
    access: Literal["ReadWriteMany", "ReadWriteOnce"] = Field(
        "ReadWriteMany", description="With ReadWriteOnce, only jobs on one machine can run at a time."
    )


class KubernetesKeys(Model):
    context: Line | None = Field(None, description="The kubeconfig's context; by default, the current one.")
    namespace: DnsLabel | None = Field(None, description="By default, the context's.")
    domain: Domain | None = Field(None, description="A notebook answers at <name>.<domain>.")
    ingress: Ingress = Field(default_factory=Ingress, description="How that address is served.")
    gpu_resource: Word = Field("nvidia.com/gpu", description="The resource name of a GPU; on Podman, its CDI kind.")
    gpu_resources: dict[Line, Word] = Field({}, description="The models that have a resource name of their own.")
    gpu_label: Word = Field("nvidia.com/gpu.product", description="The node label that holds the GPU model.")
    runtime_class: Word | None = Field(None, description="The RuntimeClass of pods with GPUs.")
    tolerations: tuple[Toleration, ...] = Field((), description="Tolerations of pods with GPUs.")
    node_selector: dict[Line, Text] = Field({}, description="Labels that every pod's node must have.")
    storage_class: Word | None = Field(None, description="The StorageClass of a workload's own volume.")
    fs_group: Whole | None = Field(None, ge=0, description="The group given volumes, for non-root images.")
    results: Results = Field(default_factory=Results, description="The volume that holds jobs' OUTPUT_DIR.")
    helper_image: Line | None = Field(
        None, description="A small image with sh, tar and python3, for helper pods; by default, the workload's."
    )


class Cluster(KubernetesKeys, BatchKeys, PodmanKeys, Limits):
    kind: Kind = Field(description="What runs the work. A site sets it.")
    site: Line | None = Field(None, description="A built-in profile, or the path of one.")
    description: Text | None = Field(None, description="What the site is.")
    sources: Lines = Field((), description="Where a profile's facts come from.")
    registry: Line | None = Field(None, description="Which of the stack's registries holds its images.")
    platform: Platform = Field("linux/amd64", description="What images are built for.")
    volumes: dict[Word, Volume] = Field({}, description="Storage that workloads can mount by name.")
    images: dict[Line, Line] = Field({}, description="The site's catalogue: names for images it provides.")
    gpu_types: dict[Line, Word] = Field({}, description="The site's own word for each GPU model.")
    waive: Waivers = Field({}, description="Rules that don't hold for its workloads, each with the reason.")
    env: Env = Field({}, description="Variables for every workload.")

    @property
    def is_batch(self) -> bool:
        return self.kind in ("slurm", "pbs")

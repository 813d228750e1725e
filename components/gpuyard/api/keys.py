"""The stack file's keys as types for keyword arguments. A test holds them to the models in `spec`."""

import os
from collections.abc import Mapping, Sequence
from typing import Literal, Required, TypedDict

import pulumi

from gpuyard.spec.limits import Feature

Size = str
"""Such as "90GB"."""
Time = str
"""Such as "20h"."""
Scalar = str | int | float
Texts = Sequence[str]
"""One, or several."""
LocalPath = str | os.PathLike[str]
LocalPaths = LocalPath | Sequence[LocalPath]
Variables = Mapping[str, Scalar]
SifWay = Literal["upload", "login", "job"]
MailEvent = Literal["begin", "end", "fail"]


class Venv(TypedDict, total=False):
    pip: Texts
    requirements: LocalPaths


class Mail(TypedDict, total=False):
    to: Required[str]
    events: MailEvent | Sequence[MailEvent]


class Requeue(TypedDict, total=False):
    max: Required[int]
    warn_before: Time
    signal: Literal["USR1", "USR2", "TERM"]


class Storage(TypedDict, total=False):
    size: Required[Size]
    of: str | None


class _WorkloadKeys(TypedDict, total=False):
    hosts: Texts
    nodes: int
    gpus: int | str
    cpus: float | str | None
    memory: Size | None
    run: str | None
    args: Sequence[Scalar] | None
    workdir: str | None
    env: Variables
    env_file: LocalPaths
    code: LocalPath | None
    shm_size: Size | None
    secrets: Texts | Mapping[str, str | pulumi.Output[str]]
    mounts: Texts
    cuda: str | None
    waive: Mapping[str, str]


class _ScheduledKeys(TypedDict, total=False):
    time: Time | None
    queue: str | None
    account: str | None
    gpu_memory: Size | None
    scratch: Size | None
    venv: Texts | Venv | None
    pythonpath: Texts
    modules: Texts
    setup: str | None
    teardown: str | None
    output: str | None
    mail: str | Mail | None
    directives: Variables


class JobKeys(_WorkloadKeys, _ScheduledKeys, total=False):
    launch: Literal["per-node", "per-gpu"]
    ports: int | Sequence[int]
    array: int | None
    sweep: Mapping[str, Sequence[Scalar]]
    requeue: int | Requeue | None
    submit: Literal["manual", "on-change"]


class _ServerKeys(_WorkloadKeys, total=False):
    port: int
    storage: Size | Storage | None
    start_timeout: Time
    public: bool


class ServiceKeys(_ServerKeys, total=False):
    ready: str | None
    replicas: int


class NotebookKeys(_ServerKeys, _ScheduledKeys, total=False):
    idle_timeout: Time | None


class ImageKeys(TypedDict, total=False):
    from_: str | None
    apt: Texts
    requirements: LocalPaths
    pip: Texts
    commands: Texts
    build_env: Variables
    dockerfile: LocalPath | None
    context: LocalPath | None
    build_args: Variables
    definition: LocalPath | None
    build_on: str | None
    cuda: str | None
    platform: str | None


class RegistryKeys(TypedDict, total=False):
    url: Required[str]
    username: str | None
    password_secret: str | None
    pull_secret: str | None
    insecure: bool


class PerGpu(TypedDict, total=False):
    cpus: float | str | None
    memory: Size | None
    rule: Literal["cap", "exact", "charged"]
    memory_rule: Literal["cap", "charged"] | None


class Amounts(TypedDict, total=False):
    gpus: int | None
    cpus: float | str | None
    memory: Size | None


class Node(Amounts, total=False):
    gpu_model: str | None
    gpu_memory: Size | None
    memory_is_installed: bool


class Discount(TypedDict):
    from_nodes: int
    factor: float


class Charging(TypedDict, total=False):
    unit: Required[str]
    per_gpu_hour: float | None
    per_cpu_hour: float | None
    cpus: float | str | None
    memory: Size | None
    round_up: bool
    min_time: Time | None
    discount: Discount | None


class TimeBySize(TypedDict):
    max_nodes: int
    max_time: Time


class Queue(TypedDict, total=False):
    name: str | None
    max_time: Time | None
    min_time: Time | None
    max_nodes: int | None
    min_nodes: int | None
    max_gpus: int | None
    by_size: Sequence[TimeBySize]
    max_jobs: int | None
    gpus_per_user: int | None
    node: Node
    whole_nodes_from: int | None
    per_gpu: PerGpu | None
    memory_per_cpu: Size | None
    charging: Charging | None
    automatic: bool
    directives: Variables
    modules: Texts
    account_suffix: str | None


class Lack(TypedDict):
    reason: str
    fix: str


class Volume(TypedDict, total=False):
    claim: str | None
    path: str | None


class Gateway(TypedDict, total=False):
    name: Required[str]
    namespace: str | None
    listener: str | None


class Ingress(TypedDict, total=False):
    class_: str | None
    gateway: Gateway | None
    tls: bool
    tls_secret: str | None
    issuer: str | None
    port: int | None
    annotations: Variables


class Toleration(TypedDict, total=False):
    key: str | None
    operator: Literal["Equal", "Exists"] | None
    value: str | None
    effect: Literal["NoSchedule", "PreferNoSchedule", "NoExecute"] | None


class Results(TypedDict, total=False):
    size: Size
    storage_class: str | None
    access: Literal["ReadWriteMany", "ReadWriteOnce"]


class Sifs(TypedDict, total=False):
    build: SifWay
    pull: SifWay
    cpus: float | str
    memory: Size
    scratch: Size
    time: Time
    queue: str | None


class Scratch(TypedDict, total=False):
    resource: str | None
    variable: str | None
    under: str | None
    clean: str | None


class Pbs(TypedDict, total=False):
    dialect: Literal["select", "totals"]
    account_option: Literal["A", "P"]
    gpu_memory: str
    gpu_model: str | None
    gpu_capability: str | None


class Refusal(TypedDict, total=False):
    directive: Required[str]
    values: str
    severity: Literal["error", "warning"]
    reason: Required[str]
    fix: Required[str]


class Host(TypedDict, total=False):
    ssh: Required[str]
    user: str | None
    port: int | None
    key: LocalPath | None
    jump: str | None
    name: str | None
    address: str | None
    gpus: int | Sequence[int] | None
    dir: str | None
    env: Variables
    devices: Texts


class ClusterKeys(TypedDict, total=False):
    kind: Literal["kubernetes", "slurm", "pbs", "podman"]
    site: LocalPath | None
    description: str | None
    sources: Texts
    platform: str
    volumes: Mapping[str, Volume]
    images: Mapping[str, str]
    gpu_types: Mapping[str, str]
    env: Variables

    per_gpu: PerGpu | None
    min_gpus: int
    needs_account: bool
    assigns_memory: bool
    default_memory: Size | None
    account_form: str | None
    queues: Mapping[str, Queue]
    node: Node
    gpu_models: Texts
    driver: str | None
    requires: Texts
    refuses: Sequence[Refusal]
    lacks: Mapping[Feature, Lack]
    unmountable: Texts
    bare_pod: Amounts | None
    limit_margin: float | None
    quota: Amounts | None
    gpus_per_user: int | None
    charging: Charging | None
    budget: float | None
    unconfirmed: Texts
    waive: Mapping[str, str]

    context: str | None
    namespace: str | None
    domain: str | None
    ingress: Ingress
    gpu_resource: str
    gpu_resources: Mapping[str, str]
    gpu_label: str
    runtime_class: str | None
    tolerations: Sequence[Toleration]
    node_selector: Variables
    storage_class: str | None
    fs_group: int | None
    results: Results
    helper_image: str | None

    ssh: str | None
    jump: str | None
    transport: Literal["auto", "fabric", "openssh"]
    kerberos: bool
    dir: str
    account: str | None
    modules: Texts
    module_paths: Texts
    purge_modules: bool
    gpu_flag: Literal["nv", "rocm"]
    runtime_options: Texts
    runtime: Literal["apptainer", "singularity", "podman-hpc"] | None
    automount: Texts
    sif: Sifs
    scratch: Scratch
    directives: Variables
    queue_directive: Literal["partition", "qos"]
    gpus_directive: Literal["gres", "gpus-per-node"]
    cpus_directive: Literal["cpus-per-task", "cpus-per-gpu"]
    pbs: Pbs

    hosts: Sequence[str | Host]

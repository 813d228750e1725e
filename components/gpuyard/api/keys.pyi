# Generated from the models by `python tests/types/make_stub.py`. Do not edit it.

from collections.abc import Mapping, Sequence
from os import PathLike
from typing import Literal, Required, TypedDict

from pulumi import Output

class PerGpu(TypedDict, total=False):
    cpus: float | str | None
    memory: str | None
    rule: Literal["cap", "exact", "charged"]
    memory_rule: Literal["cap", "charged"] | None

class TimeBySize(TypedDict, total=False):
    max_nodes: Required[int]
    max_time: Required[str]

class NodeSize(TypedDict, total=False):
    gpus: int | None
    gpu_model: str | None
    gpu_memory: str | None
    cpus: float | str | None
    memory: str | None
    memory_is_installed: bool

class Discount(TypedDict, total=False):
    from_nodes: Required[int]
    factor: Required[float]

class Charging(TypedDict, total=False):
    unit: Required[str]
    per_gpu_hour: float | None
    per_cpu_hour: float | None
    cpus: float | str | None
    memory: str | None
    round_up: bool
    min_time: str | None
    discount: Discount | None

class Queue(TypedDict, total=False):
    name: str | None
    max_time: str | None
    min_time: str | None
    max_nodes: int | None
    min_nodes: int | None
    max_gpus: int | None
    by_size: Sequence[TimeBySize]
    max_jobs: int | None
    gpus_per_user: int | None
    node: NodeSize
    whole_nodes_from: int | None
    per_gpu: PerGpu | None
    memory_per_cpu: str | None
    charging: Charging | None
    automatic: bool
    directives: Mapping[str, str | int | float]
    modules: str | Sequence[str]
    account_suffix: str | None

class Lack(TypedDict, total=False):
    reason: Required[str]
    fix: Required[str]

class Amounts(TypedDict, total=False):
    gpus: int | None
    cpus: float | str | None
    memory: str | None

class WithoutGpus(TypedDict, total=False):
    cpus: float | str | None
    memory: str | None

class Volume(TypedDict, total=False):
    claim: str | None
    path: str | None
    size: str | None
    storage_class: str | None
    access: Literal["ReadWriteMany", "ReadWriteOnce"]

class Refusal(TypedDict, total=False):
    directive: Required[str]
    values: str
    severity: Literal["error", "warning"]
    reason: Required[str]
    fix: Required[str]

class Sifs(TypedDict, total=False):
    build: Literal["upload", "login", "job"]
    pull: Literal["upload", "login", "job"]
    temp: str | None
    cpus: float | str
    memory: str
    scratch: str
    time: str
    queue: str | None

class Scratch(TypedDict, total=False):
    resource: str | None
    variable: str | None
    under: str | None
    clean: str | None

class Extra(TypedDict, total=False):
    when: Required[Literal["image", "no-image", "nodes"] | Sequence[Literal["image", "no-image", "nodes"]]]
    env: Mapping[str, str | int | float]
    directives: Mapping[str, str | int | float]
    runtime_options: str | Sequence[str]

class Pbs(TypedDict, total=False):
    dialect: Literal["select", "totals"]
    account_option: Literal["A", "P"]
    gpu_memory: str
    gpu_model: str | None
    gpu_capability: str | None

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
    annotations: Mapping[str, str | int | float]

class Toleration(TypedDict, total=False):
    key: str | None
    operator: Literal["Equal", "Exists"] | None
    value: str | None
    effect: Literal["NoSchedule", "PreferNoSchedule", "NoExecute"] | None

class Results(TypedDict, total=False):
    size: str
    storage_class: str | None
    access: Literal["ReadWriteMany", "ReadWriteOnce"]

class DataVolume(TypedDict, total=False):
    size: str
    storage_class: str | None
    access: Literal["ReadWriteMany", "ReadWriteOnce"]

class HostKeys(TypedDict, total=False):
    ssh: Required[str]
    user: str | None
    port: int | None
    key: str | PathLike[str] | None
    jump: str | None
    name: str | None
    address: str | None
    gpus: int | Sequence[int] | None
    dir: str | None
    env: Mapping[str, str | int | float]
    devices: str | Sequence[str]

class ClusterKeys(TypedDict, total=False):
    per_gpu: PerGpu | None
    min_gpus: int
    account_form: str | None
    assigns_memory: bool
    default_memory: str | None
    queues: Mapping[str, Queue]
    node: NodeSize
    gpu_models: str | Sequence[str]
    driver: str | None
    lacks: Mapping[Literal["arrays", "notebooks", "ports", "venvs", "own_images", "gpu_servers", "sleeping_jobs"], Lack]
    unmountable: str | Sequence[str]
    file_quota: int | None
    bare_pod: Amounts | None
    limit_margin: float | None
    quota: Amounts | None
    gpus_per_user: int | None
    charging: Charging | None
    budget: float | None
    budget_period: str | None
    allowed_registries: str | Sequence[str]
    required_keys: Literal["time", "idle_timeout"] | Sequence[Literal["time", "idle_timeout"]]
    default_time: str | None
    default_idle_timeout: str | None
    forbidden: Literal["host_mounts", "unguarded_services"] | Sequence[Literal["host_mounts", "unguarded_services"]]
    without_gpus: WithoutGpus | None
    unconfirmed: str | Sequence[str]
    kind: Literal["slurm", "pbs", "kubernetes", "podman", "ssh", "local"]
    site: str | PathLike[str] | None
    description: str | None
    sources: str | Sequence[str]
    platform: str
    volumes: Mapping[str, Volume]
    images: Mapping[str, str]
    gpu_types: Mapping[str, str]
    waive: Mapping[str, str]
    env: Mapping[str, str | int | float]
    data_dir: str | None
    jump: str | None
    transport: Literal["auto", "fabric", "openssh"]
    kerberos: bool
    dir: str
    account: str | None
    directives: Mapping[str, str | int | float]
    needs_account: bool
    requires: str | Sequence[str]
    refuses: Sequence[Refusal]
    ssh: str | None
    modules: str | Sequence[str]
    module_paths: str | Sequence[str]
    purge_modules: bool
    runtime: Literal["apptainer", "singularity", "podman-hpc"] | None
    gpu_flag: Literal["nv", "rocm"]
    runtime_options: str | Sequence[str]
    automount: Sequence[str]
    sif: Sifs
    scratch: Scratch
    default_dir: str | None
    mpi: str | Sequence[str]
    extras: Sequence[Extra]
    max_array: int | None
    poll_interval: str
    queue_directive: Literal["partition", "qos"]
    gpus_directive: Literal["gres", "gpus-per-node"]
    cpus_directive: Literal["cpus-per-task", "cpus-per-gpu"]
    memory_directive: Literal["mem", "mem-per-cpu", "mem-per-gpu"]
    slurm_cluster: str | None
    pbs: Pbs
    context: str | None
    namespace: str | None
    domain: str | None
    ingress: Ingress
    gpu_resource: str
    gpu_resources: Mapping[str, str]
    gpu_label: str
    runtime_class: str | None
    tolerations: Sequence[Toleration]
    node_selector: Mapping[str, str | int | float]
    storage_class: str | None
    fs_group: int | None
    results: Results
    data_volume: DataVolume
    helper_image: str | None
    enforce: bool
    hosts: str | HostKeys | Sequence[str | HostKeys]

class RegistryKeys(TypedDict, total=False):
    url: Required[str]
    username: str | None
    password_secret: str | None
    pull_secret: str | None
    insecure: bool

class ImageKeys(TypedDict, total=False):
    from_: str | None
    apt: str | Sequence[str]
    requirements: str | PathLike[str] | Sequence[str | PathLike[str]]
    pip: str | Sequence[str]
    commands: str | Sequence[str]
    build_env: Mapping[str, str | int | float]
    dockerfile: str | PathLike[str] | None
    context: str | PathLike[str] | None
    build_args: Mapping[str, str | int | float]
    definition: str | PathLike[str] | None
    build_on: str | None
    cuda: str | None
    platform: str | None

class DataKeys(TypedDict, total=False):
    url: str | None
    sha256: str | None
    unpack: bool
    max_unpacked: str | None
    path: str | PathLike[str] | None
    huggingface: str | None
    revision: str
    include: str | Sequence[str]
    exclude: str | Sequence[str]
    token_secret: str | None
    update: str | int | float | None
    stage: Literal["node"] | None

class Venv(TypedDict, total=False):
    pip: str | Sequence[str]
    requirements: str | PathLike[str] | Sequence[str | PathLike[str]]
    project: str | PathLike[str] | None
    python: str | None
    path: str | None

class Conda(TypedDict, total=False):
    file: str | PathLike[str] | None
    name: str | None

class Mail(TypedDict, total=False):
    to: Required[str]
    events: Literal["begin", "end", "fail"] | Sequence[Literal["begin", "end", "fail"]]

class Requeue(TypedDict, total=False):
    max: Required[int]
    warn_before: str
    signal: Literal["USR1", "USR2", "TERM"]

class Schedule(TypedDict, total=False):
    cron: Required[str]
    time_zone: str

class JobKeys(TypedDict, total=False):
    time: str | None
    queue: str | None
    account: str | None
    gpu_memory: str | None
    scratch: str | None
    venv: str | Sequence[str] | Venv | None
    conda: str | PathLike[str] | Conda | None
    pythonpath: str | Sequence[str]
    modules: str | Sequence[str]
    clean_env: bool
    setup: str | None
    teardown: str | None
    output: str | None
    mail: str | Mail | None
    directives: Mapping[str, str | int | float]
    node_selector: Mapping[str, str | int | float]
    tolerations: Sequence[Toleration]
    priority_class: str | None
    service_account: str | None
    labels: Mapping[str, str | int | float]
    annotations: Mapping[str, str | int | float]
    env_from: str | Sequence[str]
    secret_files: Mapping[str, str]
    pod: Mapping[str, object]
    hosts: str | Sequence[str]
    gpus: int | str
    cpus: float | str | None
    memory: str | None
    run: str | None
    args: Sequence[str | int | float] | None
    workdir: str | None
    env: Mapping[str, str | int | float]
    env_file: str | PathLike[str] | Sequence[str | PathLike[str]]
    code: str | PathLike[str] | None
    shm_size: str | None
    cuda: str | None
    waive: Mapping[str, str]
    secrets: Sequence[str] | Mapping[str, str | Output[str]]
    mounts: str | Sequence[str]
    nodes: int
    launch: Literal["per-node", "per-gpu", "plain"]
    mpi: bool | str
    script: str | PathLike[str] | None
    ports: int | Sequence[int]
    array: int | None
    sweep: Sequence[Mapping[str, str | int | float]] | Mapping[str, str | int | float | Sequence[str | int | float]]
    max_parallel: int | None
    even_if_failed: bool
    rehearse: str | None
    requeue: int | Requeue | None
    schedule: str | Schedule | None
    submit: Literal["manual", "on-change"]

class Storage(TypedDict, total=False):
    size: Required[str]
    of: str | None

class ServiceKeys(TypedDict, total=False):
    node_selector: Mapping[str, str | int | float]
    tolerations: Sequence[Toleration]
    priority_class: str | None
    service_account: str | None
    labels: Mapping[str, str | int | float]
    annotations: Mapping[str, str | int | float]
    env_from: str | Sequence[str]
    secret_files: Mapping[str, str]
    pod: Mapping[str, object]
    hosts: str | Sequence[str]
    gpus: int | str
    cpus: float | str | None
    memory: str | None
    run: str | None
    args: Sequence[str | int | float] | None
    workdir: str | None
    env: Mapping[str, str | int | float]
    env_file: str | PathLike[str] | Sequence[str | PathLike[str]]
    code: str | PathLike[str] | None
    shm_size: str | None
    cuda: str | None
    waive: Mapping[str, str]
    secrets: Sequence[str] | Mapping[str, str | Output[str]]
    mounts: str | Sequence[str]
    port: int
    storage: str | Storage | None
    nodes: int
    start_timeout: str
    ready: str | None
    replicas: int
    public: bool
    host: str | None
    token: bool

class NotebookKeys(TypedDict, total=False):
    time: str | None
    queue: str | None
    account: str | None
    gpu_memory: str | None
    scratch: str | None
    venv: str | Sequence[str] | Venv | None
    conda: str | PathLike[str] | Conda | None
    pythonpath: str | Sequence[str]
    modules: str | Sequence[str]
    clean_env: bool
    setup: str | None
    teardown: str | None
    output: str | None
    mail: str | Mail | None
    directives: Mapping[str, str | int | float]
    node_selector: Mapping[str, str | int | float]
    tolerations: Sequence[Toleration]
    priority_class: str | None
    service_account: str | None
    labels: Mapping[str, str | int | float]
    annotations: Mapping[str, str | int | float]
    env_from: str | Sequence[str]
    secret_files: Mapping[str, str]
    pod: Mapping[str, object]
    hosts: str | Sequence[str]
    gpus: int | str
    cpus: float | str | None
    memory: str | None
    run: str | None
    args: Sequence[str | int | float] | None
    workdir: str | None
    env: Mapping[str, str | int | float]
    env_file: str | PathLike[str] | Sequence[str | PathLike[str]]
    code: str | PathLike[str] | None
    shm_size: str | None
    cuda: str | None
    waive: Mapping[str, str]
    secrets: Sequence[str] | Mapping[str, str | Output[str]]
    mounts: str | Sequence[str]
    port: int
    storage: str | Storage | None
    nodes: int
    start_timeout: str
    public: bool
    idle_timeout: str | None

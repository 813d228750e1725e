"""The plan: every workload with its values decided, ready for the rules and the renderers."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Generic, TypeVar, cast

from gpuyard.findings import Finding, InputError, Origin, errors_in
from gpuyard.plan.build_inputs import inputs_hash
from gpuyard.plan.data import Data
from gpuyard.plan.environment import Environment
from gpuyard.plan.short_hash import short_hash
from gpuyard.spec import workloads
from gpuyard.spec.capabilities import WorkloadKind
from gpuyard.spec.cluster import C, Cluster, Volume
from gpuyard.spec.images import ImageSpec, Reference, Registry
from gpuyard.spec.job_script import ScriptRequest
from gpuyard.spec.stack import Entry, Stack

T = TypeVar("T")
W = TypeVar("W", bound=workloads.Workload, covariant=True)


@dataclass(frozen=True)
class Identity:
    """Identifies the stack that made something. It is recorded on all that the stack puts on a cluster."""

    project: str
    stack: str
    owner: str | None = None
    fingerprint: str = field(default="", compare=False)
    """Tells this stack from someone else's of the same name."""
    first_name: str | None = None
    """A stack that was renamed goes on under this name on its clusters."""

    def __str__(self) -> str:
        return "/".join(filter(None, (self.owner, self.project, self.first_name or self.stack)))

    def prefixed(self, name: str) -> str:
        return f"{self.owner}-{name}" if self.owner else name


@dataclass(frozen=True)
class Request:
    """What a workload asks of a cluster. GPUs, CPUs and memory are for each node; None is unknown."""

    kind: WorkloadKind
    nodes: int = 1
    gpus: int = 0
    gpu_model: str | None = None
    cpus: float | None = None
    memory_mib: int | None = None
    time_s: int | None = None
    queue: str | None = None
    account: str | None = None
    gpu_memory_mib: int | None = None
    points: int = 1
    restarts: int = 0
    directives: Mapping[str, str | bool] = field(default_factory=dict)
    """The workload's own directives, in which `false` removes one of the cluster's."""
    uses: Sequence[str] = ()
    """The features that it uses and a site may lack."""
    mounts: Sequence[str] = ()
    image: str | None = None
    """What its image is or is built on: a reference, or a SIF's path."""
    cuda: str | None = None
    other_images: Sequence[str] = ()
    lacks: Sequence[str] = ()
    """These are among `time`, `idle_timeout` and `token`, which a group may require of it."""


@dataclass(frozen=True)
class Recipe:
    """A declared image, for one platform."""

    name: str
    spec: ImageSpec
    platform: str
    root: Path
    environment: Environment | None = None
    """This is installed on top of the image."""

    def version(self) -> str:
        own = inputs_hash(self.spec, self.root)
        return short_hash(own, self.environment.hash) if self.environment else own

    def stored(self) -> dict[str, object]:
        """Returns the image's keys as plain data, which reads back as the same image."""
        return self.spec.model_dump(mode="json", by_alias=True, exclude_defaults=True)


@dataclass(frozen=True)
class BuiltImage:
    """A declared image, in the registry that it is pushed to."""

    recipe: Recipe
    registry: Entry[Registry]

    @property
    def name(self) -> str:
        platform = self.recipe.platform.removeprefix("linux/").replace("/", "")
        return f"{self.recipe.name}@{self.registry.name}" + ("" if platform == "amd64" else f"+{platform}")

    @property
    def repository(self) -> str:
        return f"{self.registry.spec.url}/{self.recipe.name}"

    def inputs(self, identity: Identity) -> dict[str, Any]:
        """Returns those of the resource that builds and pushes it."""
        recipe = self.recipe
        content = recipe.version() + identity.fingerprint
        return {
            "registry": self.registry.name,
            "repository": self.repository,
            "tag": identity.prefixed(short_hash(str(identity), self.name, recipe.platform, content)),
            "platform": recipe.platform,
            "recipe": recipe.stored(),
            "stack": str(identity),
        }


@dataclass(frozen=True)
class PulledImage:
    """An image that someone else pushed, and the stack's registry that it is in, if there is one."""

    reference: Reference
    registry: Entry[Registry] | None
    build_on: str | None = None
    cuda: str | None = field(default=None, compare=False)


@dataclass(frozen=True)
class ImageFile:
    """A SIF that is on the cluster already."""

    path: str


ImageSource = BuiltImage | PulledImage | ImageFile | Recipe


def recipe_of(image: ImageSource | None) -> Recipe | None:
    """Returns None for an image that the stack doesn't build."""
    source = image.recipe if isinstance(image, BuiltImage) else image
    return source if isinstance(source, Recipe) else None


@dataclass(frozen=True)
class Mount:
    volume: Volume
    subfolder: str
    target: str
    read_only: bool

    @property
    def path(self) -> str:
        return "/".join(filter(None, (self.volume.path, self.subfolder)))


@dataclass(frozen=True)
class JobScript:
    text: str
    request: ScriptRequest
    overridden: frozenset[str]
    """The stack file gives these keys, which win over the script's directives."""
    origin: Origin
    """Each line of the text has its place here, under its number."""


@dataclass(frozen=True)
class OneRun:
    """What sets a single run of a job apart from the job in the stack file."""

    overrides: Mapping[str, str] = field(default_factory=dict)
    arguments: Sequence[str] = ()
    written_command: str | None = None
    """This is its `run` before the arguments were appended."""
    points: Sequence[int] = ()
    """It runs only these of the job's points."""
    around_script: Sequence[str] = ()
    """This command starts a `script`'s interpreter."""
    secrets_suffix: str = ""
    """Secrets that `up` has not stored go under a name of their own."""


@dataclass(frozen=True)
class Workload(Generic[W]):
    name: str
    spec: W
    origin: Origin
    identity: Identity
    cluster: Entry[Cluster]
    request: Request
    image: ImageSource | None
    env: dict[str, str]
    mounts: tuple[Mount, ...]
    root: Path
    """The folder that its relative paths on this machine start from."""
    notebook: workloads.Notebook | None = None
    """What the user wrote, for a job that runs a notebook."""
    own_secrets: Mapping[str, Any] = field(default_factory=dict, repr=False)
    """The values of those `secrets` that its .env files hold, or that a program gave it as Pulumi Outputs."""
    environment: Environment | None = None
    script: JobScript | None = None
    data: tuple[Data, ...] = ()
    has_followers: bool = False
    """Whether another job comes `after` it."""
    one_run: OneRun = OneRun()

    @property
    def subject(self) -> str:
        return f"{self.request.kind} `{self.name}`" + (f" on `{self.cluster.name}`" if self.spec.cluster[1:] else "")

    @property
    def full_name(self) -> str:
        """Pulumi's name for the workload, which is unique even where it is on several clusters."""
        return f"{self.name}@{self.cluster.name}"

    @property
    def shown_name(self) -> str:
        return self.full_name if self.spec.cluster[1:] else self.name

    @property
    def whole_request(self) -> Request:
        """This is what the rules judge and the price counts."""
        return self.cluster.spec.beyond_the_request(self.request, self.spec) if self.spec.pod else self.request

    def on(self, model: type[C]) -> C:
        return self.cluster.spec.as_a(model)

    def secret_values(self, of_the_stack: Mapping[str, str]) -> dict[str, Any]:
        return {name: self.own_secrets.get(name) or of_the_stack[name] for name in self.spec.secrets}


Job = Workload[workloads.JobSpec]
Server = Workload[workloads.Service | workloads.Notebook]
AnyWorkload = Workload[workloads.Workload]


@dataclass
class Plan:
    stack: Stack
    identity: Identity
    servers: list[Server] = field(default_factory=list)
    jobs: list[Job] = field(default_factory=list)
    images: dict[str, BuiltImage] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)
    _read: dict[Hashable, Any] = field(default_factory=dict, repr=False, compare=False)

    def once(self, key: Hashable, read: Callable[[], T]) -> T:
        """Caches the result by key, so that a file is read once however many workloads name it."""
        if key not in self._read:
            self._read[key] = read()
        return cast(T, self._read[key])

    def raise_errors(self) -> None:
        if errors := errors_in(self.findings):
            raise InputError(*errors)

    @property
    def workloads(self) -> list[AnyWorkload]:
        return [*self.servers, *self.jobs]

    def clusters_of(self, model: type[C]) -> list[Entry[C]]:
        return [cast(Entry[C], entry) for entry in self.stack.clusters.values() if isinstance(entry.spec, model)]

    def jobs_on(self, model: type[Cluster]) -> list[Job]:
        return [job for job in self.jobs if isinstance(job.cluster.spec, model)]

    def servers_on(self, model: type[Cluster]) -> list[Server]:
        return [server for server in self.servers if isinstance(server.cluster.spec, model)]

    def workloads_of(self, cluster: str) -> list[AnyWorkload]:
        return [workload for workload in self.workloads if workload.cluster.name == cluster]

    def registries_in_use(self) -> list[Entry[Registry]]:
        """Returns every registry if anything is built, since any of them may hold a base image."""
        images = [workload.image for workload in self.workloads]
        if self.images or any(isinstance(image, Recipe) for image in images):
            return list(self.stack.registries.values())
        used = {image.registry.name for image in images if isinstance(image, PulledImage) and image.registry}
        return [self.stack.registries[name] for name in sorted(used)]

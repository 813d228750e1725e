"""A cluster. A site profile has the same keys, and supplies their defaults."""

from collections.abc import Hashable, Mapping, Sequence
from functools import cache
from typing import TYPE_CHECKING, ClassVar, Literal, Self, TypeVar

from pydantic import Field, PrivateAttr, model_validator
from pydantic.fields import FieldInfo

from gpuyard import kinds
from gpuyard.spec.base import BadValueError, ClusterPath, Env, Line, Lines, LocalPath, Model, Platform, SshAddress, Text
from gpuyard.spec.capabilities import Capabilities
from gpuyard.spec.job_script import ScriptRequest
from gpuyard.spec.limits import Limits, SchedulerKeys, Waivers, Word
from gpuyard.spec.units import Memory
from gpuyard.spec.workloads import Notebook, Workload

if TYPE_CHECKING:
    from gpuyard.plan.model import Request

    KindName = str
else:
    KindName = Literal[*kinds.KINDS]
C = TypeVar("C", bound="Cluster")


class Volume(Model):
    claim: Word | None = Field(None, description="An existing PersistentVolumeClaim, on Kubernetes.")
    path: ClusterPath | None = Field(None, description="A folder on the cluster's nodes.")
    size: Memory | None = Field(
        None, description="With this, `up` makes the claim, by default under the volume's name."
    )
    storage_class: Word | None = Field(None, description="The StorageClass of that claim; by default, the cluster's.")
    access: Literal["ReadWriteMany", "ReadWriteOnce"] = Field("ReadWriteMany", description="Its access mode.")

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if (self.claim is None and self.size is None) == (self.path is None):
            raise BadValueError("a volume is either a claim or a path.", "Give one of `claim`, `size` and `path`.")
        return self


class Cluster(Limits):
    """The keys that every kind has. Each kind's model adds its own, and answers the questions below for the rules."""

    capabilities: ClassVar[Capabilities]

    kind: KindName = Field(description="What runs the work. A site sets it.")
    site: LocalPath | None = Field(None, description="A built-in profile, or the path of one.")
    description: Text | None = Field(None, description="What the site is.")
    sources: Lines = Field((), description="Where a profile's facts come from.")
    registry: Line | None = Field(None, description="Which of the stack's registries holds its images.")
    platform: Platform = Field("linux/amd64", description="What images are built for.")
    volumes: dict[Word, Volume] = Field({}, description="Storage that workloads can mount by name.")
    images: dict[Line, Line] = Field({}, description="The site's catalogue: names for images it provides.")
    gpu_types: dict[Line, Word] = Field({}, description="The site's own word for each GPU model.")
    waive: Waivers = Field({}, description="Rules that don't hold for its workloads, each with the reason.")
    env: Env = Field({}, description="Variables for every workload.")
    data_dir: Line | None = Field(
        None, description="Where data is kept, which a group can share; on Kubernetes, a volume or a folder in one."
    )

    _profile: "Cluster | None" = PrivateAttr(None)
    _pooled: "tuple[Cluster, ...]" = PrivateAttr(())

    @property
    def profile(self) -> "Cluster | None":
        """This is the project's profile for its kind, which a stack can neither weaken nor waive."""
        return self._profile

    @property
    def pooled(self) -> "tuple[Cluster, ...]":
        """These are the stack's other entries for the same `pool`, whose limits count here too."""
        return self._pooled

    def bound(self, profile: "Cluster | None", pooled: "Sequence[Cluster]" = ()) -> Self:
        made = self.model_copy()
        made._profile, made._pooled = profile, tuple(pooled)
        return made

    @property
    def pool(self) -> Hashable:
        """Entries that have the same value here, other than None, draw on the same GPUs."""
        return None

    @property
    def has_resources_of_its_own(self) -> bool:
        """Whether `up` makes something there even if it has no workload."""
        return False

    @property
    def shares_its_nodes(self) -> bool:
        """Whether a container is all that keeps a workload from other people's files."""
        return False

    def beyond_the_request(self, request: "Request", spec: Workload) -> "Request":
        """Adds what the workload takes besides what it asks for by its keys, so that the rules see it."""
        return request

    def as_a(self, model: type[C]) -> C:
        """Narrows the cluster's type, for code that knows its kind."""
        assert isinstance(self, model)
        return self

    def volume(self, name: str) -> Volume:
        """A claim that `up` makes has the volume's name, unless it is given another."""
        found = self.volumes[name]
        return found.model_copy(update={"claim": name}) if found.size and not found.claim else found

    @property
    def scheduler_keys(self) -> SchedulerKeys:
        return self if isinstance(self, SchedulerKeys) else _no_scheduler()

    @property
    def addresses(self) -> list[str]:
        """The SSH addresses of its machines."""
        return []

    @property
    def lacks_an_address(self) -> bool:
        return bool(self.capabilities.login_key) and not self.addresses

    @property
    def stages_archives(self) -> bool:
        """Whether an archive with `stage: node` stays packed until a job starts."""
        return False

    @property
    def runs_sifs(self) -> bool:
        return False

    @property
    def pulls_declared_images(self) -> bool:
        """Whether an image that the stack builds gets there through a registry, if the cluster has one."""
        return True

    def read_script(self, text: str, file: str) -> ScriptRequest | None:
        """Reads a job script's directives. Returns None if the cluster has no scheduler that can."""
        return None

    def directive_means(self, written: str, name: str) -> bool:
        """Whether a directive, as a user wrote it, is the scheduler's option of that name."""
        return written.lstrip("-") == name

    @property
    def gpu_directives(self) -> tuple[str | None, str | None]:
        """The directives that choose GPUs by their compute capability and by their memory."""
        return None, None

    @property
    def gpu_selection(self) -> Literal["name", "label"] | None:
        """Whether a GPU model is chosen by its name in a directive, by a node's label, or not at all."""
        return None

    @property
    def gpu_words(self) -> Mapping[str, str]:
        """Maps a GPU model to the cluster's own name for it."""
        return self.gpu_types

    @property
    def pinned_gpu_model(self) -> str | None:
        """The model that a `node_selector` holds every workload to."""
        return None

    def key_that_says_amd(self, gpu_model: str | None) -> str | None:
        return None

    def fix_for_plain_http(self, notebook: Notebook) -> str | None:
        """What to change if this public notebook would have an address without TLS."""
        return None


class SshCluster(Cluster):
    """A cluster whose machines are reached over SSH, and hold a folder for the stack."""

    jump: SshAddress | None = Field(None, description="A host to reach it through.")
    transport: Literal["auto", "fabric", "openssh"] = Field(
        "auto", description="`auto` uses the connection of `gpuyard login` if that is open, and else Fabric."
    )
    kerberos: bool = Field(False, description="Log in with your Kerberos ticket and pass it on, through OpenSSH.")
    dir: ClusterPath = Field("~/gpuyard", description="The stack's folder, on storage that all nodes see.")

    @property
    def folders(self) -> list[str]:
        return [self.dir]

    def modules_without_image(self, own: Sequence[str], queue: str | None) -> list[str]:
        """Returns the lines that load the modules of a workload that has no container."""
        return []


@cache
def _no_scheduler() -> SchedulerKeys:
    return SchedulerKeys.model_construct()


def model_of(kind: str) -> type[Cluster]:
    model: type[Cluster] = kinds.load(kinds.KINDS[kind].cluster)
    return model


def kinds_with(key: str) -> list[str]:
    return [kind for kind in kinds.KINDS if key in model_of(kind).model_fields]


def fields_of_every_kind() -> dict[str, FieldInfo]:
    """Returns the keys that a cluster of any kind can have, for which it imports every kind's model."""
    return {name: field for kind in kinds.KINDS for name, field in model_of(kind).model_fields.items()}

"""What each of the plugin's resources takes and stores. This is the format of users' state."""

from typing import Any, ClassVar, Self

from pydantic import BaseModel, ConfigDict

from gpuyard.remote.logins import Login, stored_login

STATE_FORMAT = 1


class Stored(BaseModel):
    # Unknown fields are ignored here, since a field that was dropped may still be in old state.
    model_config = ConfigDict(extra="ignore", frozen=True, defer_build=True)


class State(Stored):
    secret: ClassVar[tuple[str, ...]] = ()
    format: int = STATE_FORMAT


class Inputs(Stored):
    token: ClassVar[str]
    state: ClassVar[type[State]] = State
    replaced_by: ClassVar[tuple[str, ...]] = ()
    """A change to one of these inputs replaces the resource."""
    not_compared: ClassVar[tuple[str, ...]] = ()

    @classmethod
    def defaults(cls) -> dict[str, Any]:
        return {name: field.default for name, field in cls.model_fields.items() if not field.is_required()}


class Versioned(Inputs):
    """A new version submits a run, or restarts a server."""

    version: str
    format_1_version: str = ""
    """The first release would have stored this as the version of the same workload."""

    @property
    def versions(self) -> list[str]:
        return [version for version in (self.version, self.format_1_version) if version]

    def after_change_from(self, old: "Versioned") -> Self:
        """Where the first release could not have seen the change, its version no longer stands for this one."""
        is_unseen = old.format_1_version == self.format_1_version and old.version != self.version
        return self.model_copy(update={"format_1_version": ""}) if is_unseen else self


class RegistryAccess(Stored):
    url: str
    username: str | None = None
    password: str | None = None
    insecure: bool = False

    @property
    def host(self) -> str:
        return self.url.partition("/")[0]

    def login(self, repository: str) -> Login | None:
        """Returns the login that the stack declares, or else the one that the user has stored."""
        if self.username is not None and self.password is not None:
            return Login(self.username, self.password)
        return stored_login(repository)


class Settings(Stored):
    """A provider's configuration. It names things, and holds no key and no path of this machine."""

    kind: str | None = None
    batch: dict[str, Any] = {}
    """These keys of the cluster say how to log in and how to find its container runtime."""
    login: dict[str, Any] = {}
    """This says how to log in to one Podman host."""
    podman: dict[str, Any] = {}
    """These keys of a Podman cluster say how to reach all its hosts."""
    context: str | None = None
    registries: dict[str, RegistryAccess] = {}

    def access(self, registry: str | None, host: str) -> RegistryAccess:
        """A login is only ever shown to its own host."""
        named = self.registries.get(registry or "")
        return named if named and named.host == host else RegistryAccess(url=host)


class FolderState(State):
    path: str
    claimed_as: str = ""
    """The folder's claim holds this fingerprint."""


class FolderInputs(Inputs):
    token = "gpuyard:storage:Folder"
    state: ClassVar[type[State]] = FolderState
    host: str
    dir: str
    roomier_dir: str = ""
    """This is taken in place of `dir`, unless the stack is there already."""
    stack: str
    fingerprint: str = ""
    present: bool = True


class FileState(State):
    instance: str
    """This tells the resource's owner record from that of a successor, after a rename."""


class FileInputs(Inputs):
    token = "gpuyard:storage:File"
    state = FileState
    replaced_by = ("folder", "path")
    host: str
    folder: str
    path: str
    content: str
    own_part: str = ""
    """For a script, this refers to the static shell that follows `content`."""
    private: bool = False
    stack: str
    cluster: str | None = None
    request: dict[str, Any] | None = None
    """This is what a job script asks for, so that a policy needn't parse it."""


class ArtifactInputs(Inputs):
    replaced_by: ClassVar[tuple[str, ...]] = ("folder",)
    host: str
    folder: str
    path: str
    artifact: str
    stack: str
    intact: bool = True


class ImageArtifactInputs(ArtifactInputs):
    # Its path is a hash of what it is, so the way that it is made doesn't matter once it is there.
    not_compared: ClassVar[tuple[str, ...]] = ("way", "reference", "registry", "recipe", "build_on", "job")

    platform: str
    reference: str | None = None
    registry: str | None = None
    recipe: dict[str, Any] | None = None


class SifState(State):
    size: int


class SifInputs(ImageArtifactInputs):
    token = "gpuyard:storage:Sif"
    state = SifState

    not_compared = (*ImageArtifactInputs.not_compared, "temp", "threads", "poll_interval")

    way: str
    temp: str | None = None
    threads: int = 2
    poll_interval: int = 60
    build_on: str | None = None
    job: dict[str, str] | None = None
    """This has the `directives` and `scratch` of a build job."""


class VenvInputs(ArtifactInputs):
    token = "gpuyard:storage:Venv"
    not_compared = ("requirements", "modules", "project")
    image: str
    project: str | None = None
    pip: list[str] = []
    requirements: list[str] = []
    modules: list[str] = []


class EnvironmentInputs(ArtifactInputs):
    token = "gpuyard:storage:Environment"
    # Its path is a hash of what it holds.
    not_compared = ("keys", "lines", "cuda", "driver", "file_quota", "needs_jupyter")
    keys: dict[str, Any] = {}
    """This has the workload's `venv` or `conda`."""
    modules: list[str] = []
    """These lines of shell load the modules."""
    lines: dict[str, dict[str, Any]] = {}
    """This has the file and line of `environment` and of `modules`."""
    cuda: str | None = None
    """A solver that sees no GPU is told that the nodes have this version."""
    driver: str | None = None
    file_quota: int | None = None
    needs_jupyter: bool = False


class CodeInputs(ArtifactInputs):
    token = "gpuyard:storage:Code"
    not_compared = ("jobs_are_root",)
    jobs_are_root: bool = False
    source: str


class LiveCodeInputs(CodeInputs):
    token = "gpuyard:storage:LiveCode"
    version: str


class PinState(State):
    commit: str


class PinInputs(Inputs):
    token = "gpuyard:data:Pin"
    state = PinState
    not_compared = ("secrets", "line")
    name: str
    repository: str
    revision: str
    update: str = ""
    secrets: dict[str, str] = {}
    line: dict[str, Any] = {}


class DataState(State):
    version: str
    """This is a commit, or the checksum of a download or of a folder's files."""
    place: str
    size: int


class DataSource(Inputs):
    """These inputs say what data is, on any kind of cluster."""

    state: ClassVar[type[State]] = DataState
    not_compared = ("secrets", "line", "max_unpacked")
    name: str
    keys: dict[str, Any]
    expected: str = ""
    commit: str = ""
    max_unpacked: int | None = None
    secrets: dict[str, str] = {}
    """This has the whole `url`, and the `token`."""
    line: dict[str, Any] = {}
    store: str = ""


class DataInputs(DataSource, ArtifactInputs):
    token = "gpuyard:storage:Data"


class MachineState(FolderState):
    facts: dict[str, Any]


class MachineInputs(FolderInputs):
    token = "gpuyard:podman:Machine"
    state = MachineState
    not_compared = ("lines",)
    name: str
    address: str | None = None
    gpus: list[int] | None = None
    gpu_kind: str
    asks: list[dict[str, Any]] = []
    lines: list[dict[str, Any]] = []
    """This has the file and line of each of the asks."""
    has_peers: bool = False
    limits: list[str] = []
    """The workloads' keys need these cgroup controllers."""


class HostImageInputs(ImageArtifactInputs):
    token = "gpuyard:podman:Image"


class MigratedImageInputs(HostImageInputs):
    token = "gpuyard:podman:MigratedImage"


class ContainerInputs(Versioned):
    token = "gpuyard:podman:Container"
    state = FileState
    replaced_by = ("name", "folder")
    not_compared = ("declared", "timeout_s", "fingerprint")
    host: str
    folder: str
    stack: str
    fingerprint: str = ""
    workload: str
    name: str
    secrets_version: str = ""
    probe: dict[str, Any]
    condition: str = "running"
    declared: list[str] = []
    """The stack declares these servers on the host. Pulumi deletes last, so its others are stopped to make room."""
    timeout_s: int


class TidyInputs(Inputs):
    token = "gpuyard:storage:Tidy"
    folder: str
    stack: str
    keep: list[str] = []
    tidy: bool = True


class RunState(State):
    run: str


class RunInputs(Versioned):
    token = "gpuyard:batch:Run"
    state = RunState
    not_compared = ("stack", "declaration")
    folder: str
    job: str
    stack: str = ""
    declaration: str = ""
    """This goes into the run's record."""
    after: dict[str, str] = {}
    """This has the name and the run key of each job that it waits for."""
    key: str = ""
    hosts: list[str] = []


class JobNamespace(Stored):
    context: str | None = None
    namespace: str
    stack_label: str


class PushedImage(Stored):
    repository: str
    tag: str
    digest: str


class ImageState(State):
    digest: str
    reference: str
    earlier: list[PushedImage] = []
    """These builds were replaced. They stay until it is deleted, so going back to one builds nothing."""


class ImageInputs(Inputs):
    token = "gpuyard:registry:Image"
    state = ImageState
    not_compared = ("pulled_in",)
    registry: str
    repository: str
    tag: str
    pushed: bool = True
    platform: str
    recipe: dict[str, Any]
    stack: str
    pulled_in: list[JobNamespace] = []
    """A run in these namespaces may still pull it. Other kinds of cluster get their copy during `up`."""


class DigestState(State):
    reference: str


class DigestInputs(Inputs):
    token = "gpuyard:registry:Digest"
    state = DigestState
    image: str
    registry: str | None = None


class TokenState(State):
    secret = ("value",)
    value: str


class TokenInputs(Inputs):
    token = "gpuyard:index:Token"
    state = TokenState


class NamespaceInputs(Inputs):
    namespace: str
    stack_label: str


class ApiServerState(State):
    address: str
    claimed_as: str = ""


class ApiServerInputs(NamespaceInputs):
    token = "gpuyard:kubernetes:ApiServer"
    state = ApiServerState
    replaced_by = ("namespace", "stack_label")
    fingerprint: str = ""
    claimed: bool = True


class CodeMapInputs(NamespaceInputs):
    token = "gpuyard:kubernetes:Code"
    replaced_by = ("namespace",)
    not_compared = ("source", "volume")
    name: str
    source: str
    version: str
    volume: dict[str, Any] = {}
    """Code that is too large for the ConfigMap goes there."""
    present: bool = True


class CodeTidyInputs(NamespaceInputs):
    token = "gpuyard:kubernetes:Tidy"
    keep: list[str] = []
    tidy: bool = True


class KubernetesDataInputs(DataSource, NamespaceInputs):
    token = "gpuyard:kubernetes:Data"
    replaced_by = ("namespace",)
    claim: str
    claim_mib: int | None = None
    path: str
    pod: dict[str, Any] = {}
    """The data is written and looked at from a pod like this."""
    intact: bool = True


class GuardInputs(NamespaceInputs):
    token = "gpuyard:kubernetes:Guard"
    instance: str
    objects: list[str]


class KubernetesRunInputs(NamespaceInputs, Versioned):
    token = "gpuyard:kubernetes:Run"
    state = RunState
    not_compared = ("declaration", "ceilings")
    job: str
    cron_job: str
    ceilings: list[dict[str, Any]] = []
    declaration: str = ""


class RolloutInputs(NamespaceInputs):
    token = "gpuyard:kubernetes:Rollout"
    not_compared = ("retired", "timeout_s")
    deployment: str
    generation: int
    uid: str
    ready: bool = True
    objects: list[str]
    retired: list[str] = []
    timeout_s: int


INPUTS: dict[str, type[Inputs]] = {model.token: model for model in list(vars().values()) if hasattr(model, "token")}

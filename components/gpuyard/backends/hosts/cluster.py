"""The keys and capabilities of a cluster that is a few machines with no scheduler."""

from collections import Counter
from typing import Annotated, ClassVar

from pydantic import AfterValidator, Field

from gpuyard.spec import ceilings
from gpuyard.spec.base import BadValueError, ClusterPath, Env, Line, LocalPath, Matching, Model, Port, SshAddress, Whole
from gpuyard.spec.capabilities import (
    BASIC_KEYS,
    IF_UNUSED,
    IGNORED_WITHOUT_A_SCHEDULER,
    JOB_KEYS,
    REFUSED_WITHOUT_A_SCHEDULER,
    SERVER_KEYS,
    Capabilities,
    KeyAdvice,
)
from gpuyard.spec.cluster import SshCluster
from gpuyard.spec.forms import AlsoWrittenAs, OneOrMore, ShortFor
from gpuyard.spec.limits import Queue, Word
from gpuyard.spec.workloads import Notebook

_MOST_GPUS = 64


def _gpu_numbers(value: object) -> object:
    if isinstance(value, int) and not isinstance(value, bool) and 0 <= value <= _MOST_GPUS:
        return tuple(range(value))
    if not isinstance(value, list | tuple) or len(set(map(str, value))) < len(value):
        raise BadValueError(f"`{value}` is not a host's GPUs.", "Write how many, or their numbers, like [2, 3].")
    return value


GpuNumbers = Annotated[tuple[Whole, ...], AlsoWrittenAs(int, {"type": "integer", "minimum": 0}, parse=_gpu_numbers)]


class HostKeys(Model):
    ssh: SshAddress = Field(description="user@host:port, an alias from ssh_config, or `local`.")
    user: Word | None = Field(None, description="The SSH user, if `ssh` names none.")
    port: Port | None = Field(None, description="The SSH port, if `ssh` names none.")
    key: LocalPath | None = Field(None, description="The path of an SSH key on this machine.")
    jump: SshAddress | None = Field(None, description="A host to reach it through; by default, the cluster's.")
    alias: Word | None = Field(None, alias="name", description="What workloads and commands call it.")
    address: Annotated[Line, Matching(r"[\w.:-]+", "a host's address", "Write a name or an IP address.")] | None = (
        Field(None, description="How the other hosts reach it, where that is not how SSH does.")
    )
    gpus: GpuNumbers | None = Field(
        None, description="How many GPUs to use, or their numbers; by default, all that it has."
    )
    dir: ClusterPath | None = Field(None, description="The stack's folder there; by default, the cluster's `dir`.")
    env: Env = Field({}, description="Variables for its workloads, such as NCCL_SOCKET_IFNAME.")
    devices: Annotated[tuple[ClusterPath, ...], OneOrMore] = Field((), description="Such as /dev/infiniband.")

    @property
    def login(self) -> str:
        user = f"{self.user}@" if self.user and "@" not in self.ssh else ""
        port = f":{self.port}" if self.port and ":" not in self.ssh.rpartition("]")[2] else ""
        return self.ssh if self.ssh == "local" else f"{user}{self.ssh}{port}"

    @property
    def name(self) -> str:
        return self.alias or self.login.rpartition("@")[2]


def _each_once(hosts: tuple[HostKeys, ...]) -> tuple[HostKeys, ...]:
    if len(hosts) > ceilings.HOSTS:
        raise BadValueError(f"it has {len(hosts):,}, and {ceilings.HOSTS} is the most.", "Make several clusters.")
    for name, count in Counter(host.name for host in hosts).items():
        if count > 1:
            raise BadValueError(f"`{name}` is listed twice.", "Remove one, or give each a `name`.")
    return hosts


class HostsCluster(SshCluster):
    # Hosts have no queues, so `queues` is not a key of this kind, but the rules still read it.
    queues: ClassVar[dict[str, Queue]] = {}  # type: ignore[misc]

    gpu_resource: Word = Field("nvidia.com/gpu", description="The resource name of a GPU; on Podman, its CDI kind.")
    hosts: Annotated[tuple[Annotated[HostKeys, ShortFor("ssh")], ...], OneOrMore, AfterValidator(_each_once)] = Field(
        (), description="The machines: SSH addresses, or mappings of these keys."
    )

    @property
    def addresses(self) -> list[str]:
        return [host.login for host in self.hosts]

    @property
    def folders(self) -> list[str]:
        return sorted({self.dir, *(host.dir for host in self.hosts if host.dir)})

    def key_that_says_amd(self, gpu_model: str | None) -> str | None:
        return "gpu_resource" if self.gpu_resource.startswith("amd.com/") else None

    def fix_for_plain_http(self, notebook: Notebook) -> str | None:
        return "Set `public: false`, and use `gpuyard open`." if "public" in notebook.model_fields_set else None


class PodmanCluster(HostsCluster):
    capabilities = Capabilities(
        title="Podman",
        honoured={
            "job": f"{JOB_KEYS} hosts shm_size setup teardown",
            "service": f"{SERVER_KEYS} hosts nodes ready replicas",
            "notebook": f"{SERVER_KEYS} hosts nodes idle_timeout pythonpath output venv conda",
        },
        ignored=IGNORED_WITHOUT_A_SCHEDULER,
        refused=(
            KeyAdvice("setup teardown scratch", "Put it in the image, or make it a job."),
            *REFUSED_WITHOUT_A_SCHEDULER,
        ),
        login_key="hosts",
        keys_beside_the_work="hosts jump transport kerberos dir",
        needs_image=True,
    )


def _without_containers(title: str, login_key: str | None) -> Capabilities:
    job = [key for key in f"{JOB_KEYS} hosts setup teardown".split() if key != "image"]
    notebook = f"{BASIC_KEYS.replace(' image', '')} hosts time venv conda pythonpath setup teardown output idle_timeout"
    return Capabilities(
        title=title,
        honoured={"job": " ".join(job), "notebook": notebook},
        ignored=(
            KeyAdvice("shm_size", f"The job has the machine's /dev/shm. {IF_UNUSED}"),
            KeyAdvice("port public start_timeout", "It gets a free port, behind `gpuyard open`."),
            KeyAdvice("storage", f"Its files stay in `workdir` or `output`. {IF_UNUSED}"),
            *IGNORED_WITHOUT_A_SCHEDULER,
        ),
        refused=(
            KeyAdvice("image", "Remove it, and declare the packages with `venv` or `conda`. Or use `kind: podman`."),
            *REFUSED_WITHOUT_A_SCHEDULER,
        ),
        login_key=login_key,
        keys_beside_the_work="hosts jump transport kerberos dir",
        notebooks_are_jobs=True,
    )


class WorkstationsCluster(HostsCluster):
    capabilities = _without_containers("SSH hosts", "hosts")


def _only_this_machine(hosts: tuple[HostKeys, ...]) -> tuple[HostKeys, ...]:
    if [host.ssh for host in hosts] != ["local"]:
        raise BadValueError("a local cluster is this machine.", "Use `kind: ssh`, or write `{ssh: local, gpus: 2}`.")
    return hosts


class LocalCluster(HostsCluster):
    capabilities = _without_containers("this machine", None)

    hosts: Annotated[
        tuple[Annotated[HostKeys, ShortFor("ssh")], ...], OneOrMore, AfterValidator(_only_this_machine)
    ] = Field(
        default_factory=lambda: (HostKeys(ssh="local"),),
        description="The machines: SSH addresses, or mappings of these keys.",
    )

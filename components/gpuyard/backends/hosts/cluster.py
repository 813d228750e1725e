"""The keys of a cluster that is a few machines with Podman."""

from collections import Counter
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, Field

from gpuyard.spec import ceilings
from gpuyard.spec.base import (
    BadValueError,
    ClusterPath,
    Env,
    Line,
    Model,
    OneOrMore,
    Port,
    SshAddress,
    Whole,
    matching,
)
from gpuyard.spec.limits import Word
from gpuyard.spec.scheduled import short_for

_MOST_GPUS = 64


def _numbers(value: object) -> object:
    if isinstance(value, int) and not isinstance(value, bool) and 0 <= value <= _MOST_GPUS:
        return tuple(range(value))
    if not isinstance(value, list | tuple) or len(set(map(str, value))) < len(value):
        raise BadValueError(f"`{value}` is not a host's GPUs.", "Write how many, or their numbers, like [2, 3].")
    return value


class PodmanHost(Model):
    ssh: SshAddress = Field(description="user@host:port, an alias from ssh_config, or `local`.")
    user: Word | None = Field(None, description="The SSH user, if `ssh` names none.")
    port: Port | None = Field(None, description="The SSH port, if `ssh` names none.")
    key: Line | None = Field(None, description="The path of an SSH key on this machine.")
    jump: SshAddress | None = Field(None, description="A host to reach it through; by default, the cluster's.")
    alias: Word | None = Field(None, alias="name", description="What workloads and commands call it.")
    address: Annotated[Line, matching(r"[\w.:-]+", "a host's address", "Write a name or an IP address.")] | None = (
        Field(None, description="How the other hosts reach it, where that is not how SSH does.")
    )
    gpus: Annotated[tuple[Whole, ...], BeforeValidator(_numbers)] | None = Field(
        None, description="How many GPUs to use, or their numbers; by default, all in its CDI specification."
    )
    dir: ClusterPath | None = Field(None, description="The stack's folder there; by default, the cluster's `dir`.")
    env: Env = Field({}, description="Variables for its containers, such as NCCL_SOCKET_IFNAME.")
    devices: Annotated[tuple[ClusterPath, ...], OneOrMore] = Field((), description="Such as /dev/infiniband.")

    @property
    def login(self) -> str:
        user = f"{self.user}@" if self.user and "@" not in self.ssh else ""
        port = f":{self.port}" if self.port and ":" not in self.ssh.rpartition("]")[2] else ""
        return self.ssh if self.ssh == "local" else f"{user}{self.ssh}{port}"

    @property
    def name(self) -> str:
        return self.alias or self.login.rpartition("@")[2]


def _each_once(hosts: tuple[PodmanHost, ...]) -> tuple[PodmanHost, ...]:
    if len(hosts) > ceilings.HOSTS:
        raise BadValueError(f"it has {len(hosts):,}, and {ceilings.HOSTS} is the most.", "Make several clusters.")
    for name, count in Counter(host.name for host in hosts).items():
        if count > 1:
            raise BadValueError(f"`{name}` is listed twice.", "Remove one, or give each a `name`.")
    return hosts


class PodmanKeys(Model):
    hosts: Annotated[tuple[Annotated[PodmanHost, short_for("ssh")], ...], OneOrMore, AfterValidator(_each_once)] = (
        Field((), description="The machines: SSH addresses, or mappings of these keys.")
    )

"""What a kind of cluster declares that it can do. A workload's key that it doesn't list is refused."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

WorkloadKind = Literal["job", "service", "notebook"]

BASIC_KEYS = "cluster image gpus cpus memory workdir env env_file code cuda waive secrets mounts data"
JOB_KEYS = (
    f"{BASIC_KEYS} run args time scratch pythonpath output nodes launch ports array sweep after submit venv conda"
    " max_parallel even_if_failed rehearse clean_env"
)
SERVER_KEYS = f"{BASIC_KEYS} run args shm_size port storage start_timeout public"
PLACEMENT_KEYS = "node_selector tolerations priority_class labels annotations"
POD_KEYS = f"{PLACEMENT_KEYS} service_account env_from secret_files pod"
IF_UNUSED = "Remove it, unless another cluster needs it."


@dataclass(frozen=True)
class KeyAdvice:
    keys: str
    fix: str
    workloads: tuple[WorkloadKind, ...] = ("job", "service", "notebook")


@dataclass(frozen=True)
class Capabilities:
    title: str
    """This is the kind's name in messages."""
    honoured: Mapping[WorkloadKind, str]
    """For each kind of workload that it runs, this has the keys that take effect, separated by spaces."""
    ignored: Sequence[KeyAdvice] = ()
    """The work comes out the same without these keys, so they only warn, and one workload suits every kind."""
    refused: Sequence[KeyAdvice] = ()
    """These give a better fix than "Remove it" for some of the keys that are neither honoured nor ignored."""
    login_key: str | None = None
    """This names the cluster's key that holds its SSH addresses, if it is reached that way."""
    keys_beside_the_work: str = ""
    """A change to these of the cluster's own keys resubmits and restarts nothing. Any other is a new version."""
    notebooks_are_jobs: bool = False
    needs_registry: bool = False
    needs_image: bool = False

    def honours(self, workload: WorkloadKind, key: str) -> bool:
        return key in self.honoured.get(workload, "").split()


def fix_among(advice: Sequence[KeyAdvice], workload: WorkloadKind, key: str) -> str | None:
    return next((each.fix for each in advice if workload in each.workloads and key in each.keys.split()), None)


IGNORED_WITHOUT_PODS = KeyAdvice(PLACEMENT_KEYS, IF_UNUSED)
# The kinds without a scheduler have these in common.
IGNORED_WITHOUT_A_SCHEDULER = (
    KeyAdvice("gpu_memory", "Name a model, as in `gpus: A100:1`, or a host."),
    KeyAdvice("account modules mail directives queue", IF_UNUSED),
    KeyAdvice("clean_env", IF_UNUSED, ("notebook",)),
    KeyAdvice("time", "Use `idle_timeout`."),
)
REFUSED_WITHOUT_A_SCHEDULER = (
    KeyAdvice("script", "Put its commands in `run`, and what its directives ask for in keys."),
    KeyAdvice("mpi", "Remove it, and have the program use RANK and MASTER_ADDR, as torch.distributed does."),
    KeyAdvice("requeue", "Remove it, and give a `time` that is long enough, or none."),
)

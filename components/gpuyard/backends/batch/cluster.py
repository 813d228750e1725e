"""The keys and capabilities of a cluster that has a login node and a scheduler."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import Field

from gpuyard import kinds, shell
from gpuyard.interfaces.runtime import runtime_of
from gpuyard.interfaces.scheduler import scheduler_of
from gpuyard.spec.base import ClusterPath, Env, Line, Lines, Model, SshAddress, VariableName, Whole
from gpuyard.spec.capabilities import BASIC_KEYS, IF_UNUSED, Capabilities, KeyAdvice
from gpuyard.spec.cluster import SshCluster
from gpuyard.spec.forms import OneOrMore
from gpuyard.spec.job_script import ScriptRequest
from gpuyard.spec.limits import Directives, SchedulerKeys, Word
from gpuyard.spec.units import Cpus, Duration, Memory

if TYPE_CHECKING:
    RuntimeName = str
else:
    RuntimeName = Literal[*kinds.RUNTIMES]
SifWay = Literal["upload", "login", "job"]


class Sifs(Model):
    build: SifWay = Field("upload", description="Where a declared image becomes a SIF.")
    pull: SifWay = Field("login", description="Where a reference becomes a SIF.")
    temp: ClusterPath | None = Field(
        None, description="Where the login node unpacks one, unless APPTAINER_TMPDIR says."
    )
    cpus: Cpus = Field(2, description="CPUs of a build job, and threads of a build on the login node.")
    memory: Memory = Field(8192, description="Its memory, in MB.")
    scratch: Memory = Field(51200, description="Its scratch, in MB.")
    time: Duration = Field(7200, description="Its time limit, in seconds.")
    queue: Word | None = Field(None, description="Its queue.")


class Scratch(Model):
    resource: Word | None = Field(None, description="The scheduler's name for it: scratch_local, jobfs or tmp.")
    variable: VariableName | None = Field(None, description="Holds the folder that the site makes for each job.")
    under: ClusterPath | None = Field(None, description="Else, where to make one; by default, $TMPDIR or /tmp.")
    clean: Line | None = Field(None, description="The site's command that empties its folder.")

    def folder(self, own_name: str) -> str:
        """Returns the folder that the site makes for the job, or else one of ours, quoted for the shell."""
        if self.variable:
            return shell.path(f"${self.variable}")
        parent = shell.path(self.under) if self.under else '"${TMPDIR:-/tmp}"'
        return parent.removesuffix('"') + f'/gpuyard-{own_name}"'


class Extra(Model):
    """The site needs this of some of its jobs."""

    when: Annotated[tuple[Literal["image", "no-image", "nodes"], ...], OneOrMore] = Field(
        description="Jobs with an `image`, with `no-image`, or on several `nodes`. All of a list must hold."
    )
    env: Env = Field({}, description="Variables, unless the job or the cluster sets them.")
    directives: Directives = Field({}, description="Directives, likewise.")
    runtime_options: Lines = Field((), description="Options for the container runtime.")


SCHEDULER_KEYS = (
    "nodes launch mpi array sweep max_parallel after even_if_failed rehearse"
    " requeue queue account gpu_memory mail directives"
)
"""A workload can have these only if the scheduler has done its part for them."""


def batch_capabilities(title: str, scheduler_keys: str) -> Capabilities:
    """`scheduler_keys` are those of SCHEDULER_KEYS that it honours."""
    keys = f"{BASIC_KEYS} time scratch venv conda pythonpath modules setup teardown output clean_env".split()
    keys += scheduler_keys.split()
    notebook = (key for key in keys if key != "nodes")
    return Capabilities(
        title=title,
        honoured={
            "job": " ".join([*keys, "run args script ports submit"]),
            "notebook": " ".join([*notebook, "idle_timeout"]),
        },
        ignored=(
            KeyAdvice("hosts", IF_UNUSED),
            KeyAdvice("shm_size", f"The job has the node's /dev/shm. {IF_UNUSED}"),
            KeyAdvice("port public start_timeout", "It gets a free port, behind `gpuyard open`."),
            KeyAdvice("storage", f"Its files stay in `workdir` or `output`. {IF_UNUSED}"),
        ),
        refused=(
            KeyAdvice("run args", "Remove it: the job starts JupyterLab."),
            KeyAdvice("nodes", "Remove it, or make it a job.", ("notebook",)),
        ),
        login_key="ssh",
        keys_beside_the_work="ssh jump transport kerberos sif account needs_account requires refuses"
        " default_dir max_array poll_interval",
        notebooks_are_jobs=True,
    )


class BatchCluster(SchedulerKeys, SshCluster):
    ssh: SshAddress | None = Field(None, description="The login node, or `local`.")
    modules: Lines = Field((), description="Environment modules that every job loads.")
    module_paths: Lines = Field((), description="Folders for `module use`.")
    purge_modules: bool = Field(False, description="Unload all modules first.")
    runtime: RuntimeName | None = Field(
        None, description="By default, whichever of Apptainer and Singularity the node has."
    )
    gpu_flag: Literal["nv", "rocm"] = Field("nv", description="The runtime's option for GPUs: `rocm` for AMD's.")
    runtime_options: Lines = Field((), description="More of its options, in which variables expand as in paths.")
    automount: Annotated[tuple[ClusterPath, ...], Field(description="Folders that appear only once listed.")] = ()
    sif: Sifs = Field(default_factory=Sifs, description="How images get there: `upload`, `login` or `job`.")
    scratch: Scratch = Field(default_factory=Scratch, description="A node's own disk.")
    default_dir: ClusterPath | None = Field(
        None, description="For a stack with no `dir` that is not in ~/gpuyard yet. `{account}` is the cluster's."
    )
    mpi: Annotated[tuple[Word, ...], OneOrMore] = Field(
        (), description="The flavours that `mpi: true` tries, in order."
    )
    extras: tuple[Extra, ...] = Field(
        (), description="What the site needs of some jobs, such as its network's settings."
    )
    max_array: Whole | None = Field(
        None, ge=1, description="The most points in an array; by default, the scheduler's own."
    )
    poll_interval: Duration = Field(
        60, ge=60, description="How seldom the scheduler is asked about runs that are followed."
    )

    @property
    def roomier_dir(self) -> str:
        """This is empty where `dir` is meant, or where the site's storage goes by an account that is not known."""
        if (
            "dir" in self.model_fields_set
            or not self.default_dir
            or ("{account}" in self.default_dir and not self.account)
        ):
            return ""
        return self.default_dir.replace("{account}", self.account or "")

    @property
    def addresses(self) -> list[str]:
        return [self.ssh] if self.ssh else []

    @property
    def stages_archives(self) -> bool:
        return True

    @property
    def runs_sifs(self) -> bool:
        return runtime_of(self).runs_sifs

    @property
    def pulls_declared_images(self) -> bool:
        return not self.runs_sifs or self.sif.build != "upload"

    def provider_keys(self) -> dict[str, Any]:
        """Returns the keys that say how to log in, and how to find the container runtime."""
        login, modules = ("ssh", "jump", "transport", "kerberos"), ("modules", "module_paths", "purge_modules")
        return self.changed_keys(*login, *modules, "runtime", "automount")

    def key_that_says_amd(self, gpu_model: str | None) -> str | None:
        return "gpu_flag" if self.gpu_flag == "rocm" else None

    def read_script(self, text: str, file: str) -> ScriptRequest | None:
        return scheduler_of(self.kind).read_script(text, file, self)

    def module_lines(self, modules: Sequence[str]) -> list[str]:
        """They go before `set -e`, under which module scripts fail."""
        return [
            *(["module purge"] if self.purge_modules else []),
            *([f"module use {shell.join(self.module_paths)}"] if self.module_paths else []),
            *([f"module load {shell.join(modules)} || exit"] if modules else []),
        ]

    def runtime_preamble(self, more_modules: Sequence[str] = (), first: Sequence[str] = ()) -> list[str]:
        """Returns lines that load the modules and set GPUYARD_RUNTIME."""
        search = " || ".join(f"command -v {name}" for name in runtime_of(self).programs)
        return [
            *self.module_lines([*first, *self.modules, *more_modules]),
            f"GPUYARD_RUNTIME=$({search}) ||",
            """    { echo "gpuyard: no container runtime on PATH. Check the cluster's 'modules'." >&2; exit 127; }""",
        ]

    def modules_without_image(self, own: Sequence[str], queue: str | None) -> list[str]:
        return self.module_lines([*self.queue_or_cluster(queue).modules, *self.modules, *own])

    def automount_lines(self) -> list[str]:
        return [f"ls {shell.path(path)} >/dev/null" for path in self.automount]

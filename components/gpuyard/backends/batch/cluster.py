"""The keys of a cluster that has a login node and a scheduler."""

from typing import Annotated, Literal

from pydantic import Field

from gpuyard.spec.base import ClusterPath, Line, Lines, Model, SshAddress, VariableName
from gpuyard.spec.limits import Directives, Word
from gpuyard.spec.units import Cpus, Duration, Memory

SifWay = Literal["upload", "login", "job"]


class Sifs(Model):
    build: SifWay = Field("upload", description="Where a declared image becomes a SIF.")
    pull: SifWay = Field("login", description="Where a reference becomes a SIF.")
    cpus: Cpus = Field(2, description="CPUs of a build job.")
    memory: Memory = Field(8192, description="Its memory, in MB.")
    scratch: Memory = Field(51200, description="Its scratch, in MB.")
    time: Duration = Field(7200, description="Its time limit, in seconds.")
    queue: Word | None = Field(None, description="Its queue.")


class Scratch(Model):
    resource: Word | None = Field(None, description="The scheduler's name for it: scratch_local, jobfs or tmp.")
    variable: VariableName | None = Field(None, description="Holds the folder that the site makes for each job.")
    under: ClusterPath | None = Field(None, description="Else, where to make one; by default, $TMPDIR or /tmp.")
    clean: Line | None = Field(None, description="The site's command that empties its folder.")


class Pbs(Model):
    dialect: Literal["select", "totals"] = Field("select", description="`select=` chunks, or job-wide totals.")
    account_option: Literal["A", "P"] = Field("A", description="The qsub option that names who pays.")
    gpu_memory: Word = Field("gpu_mem", description="The resource that a job's `gpu_memory` sets.")
    gpu_model: Word | None = Field(None, description="The resource that selects a GPU model.")
    gpu_capability: Word | None = Field(None, description="The one that takes values like compute_70 and sm_70.")


class BatchKeys(Model):
    ssh: SshAddress | None = Field(None, description="The login node, or `local`.")
    jump: SshAddress | None = Field(None, description="A host to reach it through.")
    transport: Literal["auto", "fabric", "openssh"] = Field(
        "auto", description="`auto` uses the connection of `gpuyard login` if that is open, and else Fabric."
    )
    kerberos: bool = Field(False, description="Log in with your Kerberos ticket and pass it on, through OpenSSH.")
    dir: ClusterPath = Field("~/gpuyard", description="The stack's folder, on storage that all nodes see.")
    account: Word | None = Field(None, description="Who pays, unless a job says otherwise.")
    modules: Lines = Field((), description="Environment modules that every job loads.")
    module_paths: Lines = Field((), description="Folders for `module use`.")
    purge_modules: bool = Field(False, description="Unload all modules first.")
    runtime: Literal["apptainer", "singularity", "podman-hpc"] | None = Field(
        None, description="By default, whichever of Apptainer and Singularity the node has."
    )
    gpu_flag: Literal["nv", "rocm"] = Field("nv", description="The runtime's option for GPUs: `rocm` for AMD's.")
    runtime_options: Lines = Field((), description="More of its options, in which variables expand as in paths.")
    automount: Annotated[tuple[ClusterPath, ...], Field(description="Folders that appear only once listed.")] = ()
    sif: Sifs = Field(default_factory=Sifs, description="How images get there: `upload`, `login` or `job`.")
    scratch: Scratch = Field(default_factory=Scratch, description="A node's own disk.")
    directives: Directives = Field({}, description="Directives that every job needs.")
    queue_directive: Literal["partition", "qos"] = Field("partition", description="How a Slurm job names its queue.")
    gpus_directive: Literal["gres", "gpus-per-node"] = Field("gres", description="How it asks for its GPUs.")
    cpus_directive: Literal["cpus-per-task", "cpus-per-gpu"] = Field(
        "cpus-per-task", description="How a Slurm job with GPUs asks for its CPUs."
    )
    pbs: Pbs = Field(default_factory=Pbs, description="How a PBS job asks for things.")

    @property
    def has_podman_hpc(self) -> bool:
        return self.runtime == "podman-hpc"

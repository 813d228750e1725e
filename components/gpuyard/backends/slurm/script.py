"""A job as a script for sbatch."""

from gpuyard.backends.batch import layout, script
from gpuyard.backends.slurm import directives
from gpuyard.plan.model import Job


def render(job: Job, folder: str) -> str:
    """`folder` is the cluster's `dir`, expanded."""
    srun = ["--export=ALL", "--kill-on-bad-exit=1"]
    # Since Slurm 22.05, srun may not inherit this from the job.
    if cpus := directives.cpu_option(job).get("cpus-per-task"):
        srun.append(f"--cpus-per-task={cpus}")
    return script.render("slurm.sh.j2", job, folder, directives=directives.of_script(job, folder), srun=srun)


def offline(job: Job) -> str:
    return render(job, layout.stand_in(job.cluster.spec.dir))

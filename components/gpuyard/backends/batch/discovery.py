"""What a batch cluster's login node tells, whichever its scheduler: the container runtime, and who the user is."""

from gpuyard.discovery.answers import Answers
from gpuyard.discovery.draft import Draft

_RUNTIME = "command -v apptainer || command -v singularity"
QUESTIONS = {
    "user": "id -un",
    "groups": "id -Gn",
    "runtime": _RUNTIME,
    # Each name without its version comes first, since that outlasts the site's upgrades.
    "module": f"""{_RUNTIME} && exit 1
names=$(module -t avail 2>&1 | sed 's/[( ].*//; s,/$,,' | grep -iE '^([^/]+/)*(apptainer|singularity)[^:]*$')
for name in $(echo "$names" | sed 's,/[^/]*$,,' | sort -u) $(echo "$names" | sort -r); do
    (module load "$name" && {{ {_RUNTIME}; }}) >/dev/null 2>&1 && echo "$name" && exit
done
exit 1""",
}


def read(answers: Answers, draft: Draft) -> None:
    if module := answers["module"].text:
        draft.learn(modules=[module])
    elif not answers["runtime"].text:
        draft.unknown["modules"] = (
            "The login node has no Apptainer or Singularity, on PATH or as a module. "
            "If only compute nodes have one, add `sif: {pull: job}`."
        )
    draft.unknown |= {
        "dir": "It is ~/gpuyard. Images are large, so name work storage if your home's quota is small.",
        "per_gpu": "The CPUs and memory that the site allows with each GPU.",
        "driver": "Run nvidia-smi in a job. With it, images that are too new are refused.",
        "images": "Names for the SIFs that the site provides.",
        "charging": "The site's prices, for the cost in a preview.",
    }

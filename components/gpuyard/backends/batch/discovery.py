"""Asks a batch cluster's login node about its container runtime and the user, and runs its scheduler's survey."""

from collections.abc import Callable

from gpuyard.discovery.answers import Answers, ask
from gpuyard.discovery.draft import ProfileDraft, new_draft
from gpuyard.findings import GpuyardError
from gpuyard.interfaces.scheduler import scheduler_of
from gpuyard.remote.host import Host
from gpuyard.remote.transport import Transport
from gpuyard.spec.cluster import Cluster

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
# Under Lmod's hierarchy it shows only once other modules are loaded.
for name in $(module -t spider 2>&1 | grep -iE '^(apptainer|singularity)[^/]*/.' | sort -r); do
    module spider "$name" 2>&1 | sed -n '/You will need to load all/,/Help:/p' | grep -E '^ +[^ ]+/' |
    while read -r first; do
        (module load $first "$name" && {{ {_RUNTIME}; }}) >/dev/null 2>&1 && echo $first "$name"
    done | head -n 1 | grep . && exit
done
exit 1""",
}


def discover(cluster: Cluster, connect: Callable[[Host], Transport]) -> ProfileDraft:
    if not (survey := scheduler_of(cluster.kind).survey()):
        raise GpuyardError(f"gpuyard can't discover a {cluster.kind} cluster.", "Write its profile by hand.")
    host = Host.of(dict(cluster))
    answers, draft = ask(connect(host), {**QUESTIONS, **survey.questions}), new_draft(cluster.kind, host.address)
    draft.learn(ssh=host.address, **cluster.changed_keys("jump", "transport", "kerberos"))
    read(answers, draft)
    survey.read(answers, draft)
    return draft


def read(answers: Answers, draft: ProfileDraft) -> None:
    if module := answers["module"].text:
        draft.learn(modules=module.split())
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

"""Images and job scripts under the real podman-hpc. The host that has Podman has no Slurm, so no Pulumi runs here."""

import json
import os
import secrets
from contextlib import chdir

import pytest

from gpuyard import shell
from gpuyard.artifacts.migrated_image.artifact import image_name
from gpuyard.artifacts.migrated_image.lifecycle import MigratedImageLifecycle
from gpuyard.backends.batch import script
from gpuyard.backends.batch.control import BatchControl
from gpuyard.execution.in_container import secrets_file
from gpuyard.execution.needs import Artifacts
from gpuyard.execution.script import OPENING_LINE
from gpuyard.findings import GpuyardError
from gpuyard.interfaces.lifecycle import Call
from gpuyard.offline import valid_plan
from gpuyard.plan.model import Recipe
from gpuyard.provider.schema import MigratedImageInputs, RegistryAccess, Settings, State
from gpuyard.remote.connect import connect
from gpuyard.remote.host import Host
from gpuyard.spec.project import find_stack
from gpuyard.storage import inventory
from gpuyard.storage.connection import Connection
from tests.support import podman_hpc
from tests.support.lab import run, ssh
from tests.support.podman_hosts import HOSTS, IMAGE
from tests.support.podman_hpc import HOST

(ELSEWHERE,) = set(HOSTS) - {HOST}
AWKWARD = 'it\'s "a, b" $(date) `id` \\ &\nsecond line'
DOCKERFILE = """FROM {base}
ENV CUDA_HOME=/of-the-image
ENTRYPOINT ["/bin/sh", "-c", "printf '<%s>' \\"$KEY\\" \\"$@\\"", "entry point"]
"""
PATIENT = """python3 -c 'import os, signal, sys, time
signal.signal(signal.SIGUSR2, lambda *_: sys.exit("saved"))
open("ready", "w")
time.sleep(120)'"""


class Site:
    def __init__(self, top, local):
        self.top, self.folder, self.local = top, f"{top}/it's mine", local
        self.transport = connect(Host(HOST))
        self.keys = {"ssh": HOST} | podman_hpc.install(self.transport, top)
        self.base = f"localhost:5000/{top.rpartition('/')[2]}/python:1.0"
        user, password = os.environ["LAB_REGISTRY_USER"], os.environ["LAB_REGISTRY_PASSWORD"]
        # The login node has the base once it has built on it, so only another tag is really pulled.
        self.other_tag = f"{self.base}.1"
        for tag in (self.base, self.other_tag):
            ssh(f"podman push -q --creds {user}:{password} {IMAGE} {tag}; mkdir -p {shell.quote(self.folder)}", HOST)
        login = RegistryAccess(url="localhost:5000", username=user, password=password)
        self.settings = Settings(kind="slurm", batch=self.keys, registries={"lab": login})
        (local / "Dockerfile").write_text(DOCKERFILE.format(base=self.base))

    @property
    def images(self):
        """As a new run of Pulumi has them."""
        return MigratedImageLifecycle(
            Call(Connection(self.settings, self.transport), "image", lambda _: None, lambda _: None)
        )

    def plan(self, recipe=(), **keys):
        config = {
            "gpuyard:clusters": {"c": self.keys | {"kind": "slurm", "dir": self.folder}},
            "gpuyard:images": {"built": {"context": ".", **dict(recipe)}},
            "gpuyard:jobs": {"train": {"image": "built"} | keys},
        }
        (self.local / ".dockerignore").write_text("*\n")
        (self.local / "stack.yaml").write_text(json.dumps({"config": config}, indent=1))
        with chdir(self.local):
            return valid_plan(find_stack(file=self.local / "stack.yaml"))

    def migrate(self, job):
        made, place = Artifacts().of(job).image, {"host": HOST, "folder": self.folder, "stack": "s"}
        source = {"recipe": job.image.stored()} if isinstance(job.image, Recipe) else {"reference": job.spec.image}
        inputs = MigratedImageInputs(
            **place, **source, path=made.path, artifact=made.id, platform="linux/amd64", registry="lab"
        )
        with chdir(self.local):
            self.images.create(inputs)
        return inputs

    def start(self, before="", meanwhile="", interactive=False, **keys):
        """Runs a job's script as Slurm would, and gives its exit status and its output."""
        (job,) = self.plan(**keys).jobs
        self.migrate(job)
        text = script.render(job, Artifacts().of(job), self.folder, interactive).text
        run("shellcheck", "-", input=text)
        done = self.transport.run(f"""exec 2>&1; cd {shell.quote(self.folder)} && mkdir -p secrets || exit
printf %s {shell.quote(secrets_file({"KEY": AWKWARD}))} >secrets/train.env
printf %s {shell.quote(text)} >job.sh && : >input
export SLURM_JOB_ID=7 SLURM_JOB_NODELIST=n
{before}
bash -lc 'PATH={self.top}/bin:$PATH exec bash --noprofile -l job.sh' <input &
{meanwhile}
wait $!""")
        return done.status, OPENING_LINE.sub(b"", done.output).decode()


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    top = f"/work/alice/t{secrets.token_hex(4)}"
    try:
        yield Site(top, tmp_path_factory.mktemp("project"))
    finally:
        ssh(
            f"podman unshare sh -c 'grep -o \" {top}/[^ ]*\" /proc/mounts | xargs -r umount -l; rm -rf {top}'",
            HOST,
            False,
        )


def test_a_job_has_its_variables_mounts_and_status(site):
    report = """python3 - <<'END'
import json, os
seen = {"net": os.readlink("/proc/self/ns/net"), "ipc": os.readlink("/proc/self/ns/ipc"), "data": os.listdir("/data")}
seen |= {"writable": os.access("/data", os.W_OK), "cwd": os.getcwd()}
json.dump(dict(os.environ) | seen, open(os.environ["SCRATCHDIR"] + "/" + os.environ["RANK"], "w"))
END
exit $((RANK * 7))"""
    status, said = site.start(
        before=f"""export TASKS=2 CUDA_VISIBLE_DEVICES=2,3 CUDA_HOME=/of-the-node PYTHONPATH=/of-the-node
export OF_THE_NODE={shell.quote(AWKWARD)}; mkdir -p {site.top}/data/set""",
        run=report,
        gpus=2,
        launch="per-gpu",
        scratch="1GB",
        secrets="KEY",
        setup="export DATA_PATH=/set/up",
        env={"PLAIN": AWKWARD, "EXPANDED": "${SCRATCH}/x"},
        sweep={"RATE": ["a b"]},
        mounts=[f"{site.top}/data:/data:ro", "~:~"],
    )
    assert status == 7, said
    seen = json.loads(ssh(f"cat {shell.quote(site.folder)}/results/train/*/1", HOST))
    net, ipc = ssh("readlink /proc/self/ns/net /proc/self/ns/ipc", HOST).split()
    expected = {
        **dict.fromkeys(("KEY", "PLAIN", "OF_THE_NODE"), AWKWARD),
        **{"RANK": "1", "LOCAL_RANK": "1", "WORLD_SIZE": "2", "PET_NODE_RANK": "0", "MASTER_ADDR": "127.0.0.1"},
        **{
            "RUN_ID": "7",
            "SLURM_JOB_ID": "7",
            "RATE": "a b",
            "DATA_PATH": "/set/up",
            "EXPANDED": f"{site.top}/scratch/x",
        },
        **{"ENABLE_GPU": "1", "CUDA_VISIBLE_DEVICES": "2,3", "CUDA_HOME": "/of-the-image", "PYTHONPATH": None},
        **{"HOME": "/home/alice", "cwd": seen["OUTPUT_DIR"], "data": ["set"], "writable": False},
        **{"net": net, "ipc": ipc},
    }
    assert {name: seen.get(name) for name in expected} == expected


def test_args_reach_the_entry_point_even_if_podman_hpc_knows_them(site):
    arguments = ["--gpu", "--help", AWKWARD]
    status, said = site.start(args=arguments, secrets="KEY")
    assert (status, said) == (0, "".join(f"<{word}>" for word in (AWKWARD, *arguments)))


def test_the_warning_before_the_time_limit_reaches_the_container(site):
    warn = "until [ -e results/train/ready ] || ! kill -0 $!; do sleep 0.2; done; kill -USR2 $!"
    status, said = site.start(meanwhile=warn, run=PATIENT, time="1h", requeue=1)
    assert (status, "saved" in said, "scontrol requeue 7" in said) == (75, True, True), said


def test_a_warning_waits_for_a_job_that_is_still_starting(site):
    """It comes while the modules load, and the program has its handler only after a first look for one."""
    module = f"printf '%s\\n' '#%Module' 'puts stdout {{kill -USR2 $$;}}' >{site.top}/modules/warns"
    status, said = site.start(before=module, modules="warns", run=f"sleep 2; {PATIENT}", time="1h", requeue=1)
    assert (status, "saved" in said, "scontrol requeue 7" in said) == (75, True, True), said


def test_an_image_is_pulled_and_removed_without_harm_to_one_that_is_built_on_it(site):
    (built,), (pulled,) = site.plan(run="true").jobs, (plan := site.plan(run="true", image=site.other_tag)).jobs
    other, inputs = site.migrate(built), site.migrate(pulled)
    control = BatchControl(pulled.cluster, plan.identity)
    control.confirm_needs(pulled, control.artifacts.of(pulled))
    inventory.discard(site.transport, site.folder, {inputs.artifact: inputs.path})
    left = ssh(f"ls {shell.quote(site.folder)}/images {site.top}/scratch/storage/overlay/l", HOST)
    assert (left.count(".podman-hpc"), left.count(".squash"), other.artifact in left) == (1, 1, True)
    assert site.start(before="echo typed >input", run="cat", interactive=True) == (0, "typed\n")
    # As a purge of the site's scratch leaves it.
    site.images.claim(inputs)
    ssh(f"touch {shell.quote(f'{site.folder}/{inputs.path}')}", HOST)
    assert [site.images.is_intact(each, State()) for each in (inputs, other)] == [False, True]
    with pytest.raises(GpuyardError, match=r"needs .*python-1-0-.* not on the cluster"):
        control.confirm_needs(pulled, control.artifacts.of(pulled))


def test_an_image_that_was_built_elsewhere_is_loaded_and_migrated(site):
    recipe = {"dockerfile": "Elsewhere", "build_on": ELSEWHERE}
    (site.local / "Elsewhere").write_text(f"FROM {IMAGE}\nRUN echo {site.top} >/made\n")
    (job,) = site.plan(recipe, run="true").jobs
    try:
        assert site.start(recipe=recipe, run="cat /made") == (0, f"{site.top}\n")
    finally:
        ssh(f"podman rmi {image_name(Artifacts().of(job).image.path)}-unsealed", ELSEWHERE, check=False)
    assert ssh(f"find {shell.quote(site.folder)} -name '*.part'", HOST) == ""

"""A new gpuyard takes over what a release deployed. Only what the user changes is submitted or started again."""

import json
import random
import re
import shutil
from contextlib import ExitStack
from types import SimpleNamespace

import pytest

from tests.support import versions
from tests.support.lab import BASE_IMAGE, Namespace, eventually, run, ssh
from tests.support.podman_hosts import own_corner
from tests.support.project import Project

KINDS = ["kubernetes", "podman", "slurm"]
WITH_SERVERS = ["kubernetes", "podman"]
HOST = "node1"
PORT = random.randrange(10000, 19000)
# No two builds give the same image.
SMALL_IMAGE = """FROM scratch
COPY . /bin
RUN ["/bin/busybox", "sh", "-c", "busybox --install -s /bin; mkdir -p /tmp /etc; touch /etc/passwd /etc/group"]
RUN cat /proc/sys/kernel/random/uuid >/built
"""
JOBS = {
    "first": {"run": "echo first", "submit": "on-change"},
    "second": {"run": "echo second", "submit": "on-change", "after": "first"},
    "changed": {"run": "echo old", "submit": "on-change"},
    "live": {"run": "cat line.txt; sleep 1700", "code": "src"},
    "manual": {"run": "cat line.txt", "code": "src", "after": "first"},
}
NOTEBOOK = {"cluster": WITH_SERVERS, "image": BASE_IMAGE, "idle_timeout": "2h"}
NOTEBOOKS = {"explore": NOTEBOOK | {"port": PORT}, "retuned": NOTEBOOK | {"port": PORT + 1, "env": {"TUNE": "old"}}}
SERVICE = {"cluster": WITH_SERVERS, "port": PORT + 2, "run": f"httpd -f -p {PORT + 2} & trap exit TERM; wait"}
CHANGED = ("changed", "retuned")

on_every_kind = pytest.mark.parametrize("kind", KINDS)


class Stack(Project):
    def __init__(self, folder, owner, there, namespace):
        super().__init__(folder)
        self.owner, self.dir, self.namespace = owner, there, namespace
        self.write("src/line.txt", "from the code\n")
        shutil.copy("/usr/bin/busybox", self.write("small/Containerfile", SMALL_IMAGE).parent)
        clusters = {
            "kubernetes": {"kind": "kubernetes", "namespace": owner, "helper_image": BASE_IMAGE},
            "podman": {"kind": "podman", "hosts": HOST, "dir": there},
            "slurm": {"kind": "slurm", "ssh": "gpuyard-lab", "dir": there, "modules": "singularity"},
        }
        job = {"cluster": KINDS, "image": "small", "memory": "256MB", "time": "30m"}
        self.declare(
            owner=owner,
            registries={
                "lab": {"url": "localhost:5000", "username": "lab", "password_secret": "LAB_REGISTRY_PASSWORD"}
            },
            clusters={name: keys | {"registry": "lab"} for name, keys in clusters.items()},
            images={"small": {"context": "small"}},
            jobs={name: job | keys for name, keys in JOBS.items()},
            notebooks=NOTEBOOKS,
            services={"web": SERVICE | {"image": "small"}},
        )

    def change_a_job_and_a_notebook(self):
        self.config["jobs"]["changed"]["run"] = "echo new"
        self.declare(notebooks=NOTEBOOKS | {"retuned": NOTEBOOKS["retuned"] | {"env": {"TUNE": "new"}}})

    def on_each(self, command, *arguments, kinds=KINDS):
        """A failure is left for the test that it concerns."""
        return {kind: self.gpuyard(command, "--cluster", kind, *arguments, check=False) for kind in kinds}

    def settled_runs(self, live="running"):
        """The id and state of each run by job and kind, once only `live` may still be live."""

        def settled():
            found = self.runs("--all", *JOBS)
            is_busy = any(
                one["state"] in ("queued", "running") and (one["name"], one["state"]) != ("live", live) for one in found
            )
            return not is_busy and found

        runs = {}
        for one in eventually(settled, 240):
            runs.setdefault((one["name"], one["cluster"]), {})[one["id"]] = one["state"]
        return runs

    def containers(self):
        """What changes when one is started again, by workload and kind. Podman and Kubernetes are asked directly."""
        found = {}
        listed = ssh(f"podman inspect $(podman ps -q --filter name=^{self.owner}-)", HOST)
        for container in json.loads(listed):
            workload = container["Name"].split("-")[1]
            found.setdefault((workload, "podman"), set()).add((container["Id"], container["State"]["StartedAt"]))
        for pod in self.namespace.get("pods", "--field-selector=status.phase=Running")["items"]:
            workload = pod["metadata"]["name"].split("-")[1]
            restarts = sum(status["restartCount"] for status in pod["status"]["containerStatuses"])
            found.setdefault((workload, "kubernetes"), set()).add((pod["metadata"]["uid"], restarts))
        # The pod of a run that has ended can count as running a moment longer.
        return {key: value for key, value in found.items() if key[0] in ("live", "web", *NOTEBOOKS)}

    def images(self):
        return {
            "pushed": self.outputs()["images"],
            "sif": ssh(f"stat -c '%n %i %y' {self.dir}/images/*.sif"),
            "podman": ssh(
                f"cd {self.dir}/.gpuyard/made; for id in *; do podman images -q --filter reference=*:$id; done", HOST
            ),
        }

    def scripts(self):
        """The job `first`, as each cluster has it."""
        return {
            "kubernetes": self.namespace.kubectl("get", "cronjob", f"{self.owner}-first", "-o", "json"),
            "podman": ssh(f"cat {self.dir}/jobs/first.sh", HOST),
            "slurm": ssh(f"cat {self.dir}/jobs/first.sh"),
        }

    def look(self):
        return SimpleNamespace(runs=self.settled_runs(), containers=self.containers(), images=self.images())


def remove_from_slurm(folder):
    ours = f"squeue --me -h -o '%i %Z %o' | grep -F {folder} | cut -d' ' -f1"
    ssh(f"{ours} | xargs -r scancel")
    eventually(lambda: not ssh(ours))
    ssh(f"rm -rf {folder}")


def remove_images(owner):
    script = f"podman images --quiet --filter reference='*{owner}*' | sort -u | xargs -r podman rmi"
    run("bash", "-c", script, check=False)
    ssh(script, HOST, check=False)


@pytest.fixture(scope="module", params=versions.RELEASES)
def release(request, tmp_path_factory):
    return versions.released(request.param, tmp_path_factory.mktemp("upgrade") / "release")


@pytest.fixture(scope="module")
def stack(release, tmp_path_factory):
    """It asks for `release` so that each release gets a new one."""
    with ExitStack() as undo, own_corner() as (owner, folder):
        undo.callback(remove_images, owner)
        undo.callback(remove_from_slurm, folder)
        undo.callback((namespace := Namespace(owner)).remove)
        yield Stack(tmp_path_factory.mktemp("upgrade") / "project", owner, folder, namespace)


@pytest.fixture(scope="module")
def seen(release, stack):
    """The release deploys, today's code takes over, and then a later one does, whose scripts all differ."""
    work, seen = stack.folder.parent, SimpleNamespace()
    seen.versions = {
        "release": release,
        "today": versions.todays(work / "today"),
        "later": versions.with_edited_scripts(work / "later"),
    }

    release.use_in(stack)
    stack.up()
    seen.live_ids = {kind: stack.submit("live", "--cluster", kind) for kind in KINDS}
    for kind in KINDS:
        eventually(lambda kind=kind: stack.gpuyard("logs", "live", "--cluster", kind, check=False).stdout, 120)
    seen.released_runs = stack.settled_runs()

    seen.versions["today"].use_in(stack)
    seen.early_runs = stack.settled_runs()
    seen.early_logs = {name: stack.on_each("logs", name) for name in ("second", "live")}
    seen.early_submit = stack.on_each("submit", "manual")
    seen.before = stack.look()

    stack.change_a_job_and_a_notebook()
    seen.preview, seen.up = stack.preview(), stack.up()
    seen.upgraded = stack.look()
    seen.changed_logs = stack.on_each("logs", "changed")
    seen.tune = stack.on_each("exec", "retuned", "--", "printenv", "TUNE", kinds=WITH_SERVERS)
    seen.second_up = stack.up()

    # By now `changed` and `retuned` are today's work, and all the others are still the release's.
    seen.versions["later"].use_in(stack)
    seen.later_up = stack.up()
    seen.later, seen.later_scripts = stack.look(), stack.scripts()

    seen.versions["today"].use_in(stack)
    seen.live_logs, seen.cancel = stack.on_each("logs", "live"), stack.on_each("cancel", "live")
    is_cancelled = not any(done.returncode for done in seen.cancel.values())
    seen.last_runs = stack.settled_runs(live=None if is_cancelled else "running")
    return seen


def beyond_scripts(steps, but=()):
    """A provider's update only stores its settings. `but` names the workloads whose own steps are expected."""
    return [
        (op, kind, name)
        for op, kind, name in versions.beyond_scripts(steps)
        if (op, kind) != ("update", "gpuyard") and name.partition("@")[0] not in but
    ]


def unchanged(by_workload):
    return {key: value for key, value in by_workload.items() if key[0] not in CHANGED}


def announced(outcome):
    return set(re.findall(r"will submit `(.+?)`", outcome.said))


def printed(done):
    assert done.returncode == 0, done.said
    return done.stdout


@pytest.mark.parametrize("name", ["release", "today", "later"])
def test_each_version_is_what_ran_as_the_program_the_plugin_and_the_cli(seen, name):
    version = seen.versions[name]
    assert version.packages_that_ran() == {role: {version.package} for role in ("program", "plugin", "cli")}


def test_the_release_left_runs_containers_and_images_to_compare_with(seen):
    states = {"first": "succeeded", "second": "succeeded", "changed": "succeeded", "live": "running"}
    assert {key: list(runs.values()) for key, runs in seen.released_runs.items()} == {
        (name, kind): [state] for name, state in states.items() for kind in KINDS
    }
    assert seen.before.containers.keys() == {(n, kind) for n in ("live", "web", *NOTEBOOKS) for kind in WITH_SERVERS}
    assert all(seen.before.images.values()), seen.before.images


def test_before_any_up_status_finds_the_releases_runs(seen):
    assert seen.early_runs == seen.released_runs


@on_every_kind
def test_before_any_up_logs_reads_the_releases_runs(seen, kind):
    assert printed(seen.early_logs["second"][kind]) == "second\n"
    assert printed(seen.early_logs["live"][kind]) == "from the code\n"


@on_every_kind
def test_before_any_up_the_releases_script_can_be_submitted(seen, kind):
    run_id = printed(seen.early_submit[kind]).split()[-1]
    assert seen.before.runs["manual", kind] == {run_id: "succeeded"}


def test_the_preview_announces_only_the_job_that_was_changed(seen):
    assert announced(seen.preview) == {"changed"}
    assert beyond_scripts(seen.preview.steps, but=CHANGED) == []


def test_the_upgrade_updates_only_the_scripts_of_what_was_not_changed(seen):
    assert beyond_scripts(seen.up.steps, but=CHANGED) == []


def test_the_upgrade_submits_restarts_and_builds_nothing_that_was_not_changed(seen):
    assert unchanged(seen.upgraded.runs) == unchanged(seen.before.runs)
    assert unchanged(seen.upgraded.containers) == unchanged(seen.before.containers)
    assert seen.upgraded.images == seen.before.images


@on_every_kind
def test_a_job_that_was_changed_with_the_upgrade_is_submitted_once(seen, kind):
    before, after = (look.runs["changed", kind] for look in (seen.before, seen.upgraded))
    assert [state for run_id, state in after.items() if run_id not in before] == ["succeeded"]
    assert printed(seen.changed_logs[kind]) == "new\n"


@pytest.mark.parametrize("kind", WITH_SERVERS)
def test_a_notebook_that_was_changed_with_the_upgrade_is_started_again(seen, kind):
    before, after = (look.containers["retuned", kind] for look in (seen.before, seen.upgraded))
    assert (len(after), after & before, printed(seen.tune[kind])) == (1, set(), "new\n")


def test_a_second_up_has_no_steps(seen):
    assert seen.second_up.steps == []


@on_every_kind
def test_an_edit_of_our_shell_reaches_the_scripts(seen, kind):
    """Without this, the next two tests could pass because nothing differed."""
    assert versions.EXTRA_COMMAND in seen.later_scripts[kind]


def test_an_edit_of_our_scripts_updates_only_scripts(seen):
    assert versions.beyond_scripts(seen.later_up.steps) == []
    assert announced(seen.later_up) == set()


@pytest.mark.parametrize("what", ["runs", "containers", "images"])
def test_an_edit_of_our_scripts_submits_restarts_and_builds_nothing(seen, what):
    assert getattr(seen.later, what) == getattr(seen.upgraded, what)


@on_every_kind
def test_after_the_upgrade_the_releases_live_run_has_a_status_and_a_log_and_can_be_cancelled(seen, kind):
    run_id = seen.live_ids[kind]
    assert seen.upgraded.runs["live", kind] == seen.later.runs["live", kind] == {run_id: "running"}
    assert printed(seen.live_logs[kind]) == "from the code\n"
    assert seen.cancel[kind].returncode == 0, seen.cancel[kind].said
    assert seen.last_runs["live", kind] == {run_id: "cancelled"}

"""The shipped gpu-dev stack, from its first `up` to a `destroy` and back."""

import json
import re
import shutil
from contextlib import contextmanager
from types import SimpleNamespace

import pytest
import yaml

from tests.support import browser, leaks
from tests.support.lab import REPOSITORY, Namespace, eventually, registry, run, ssh, tags, through_ingress
from tests.support.podman_hosts import own_corner
from tests.support.project import Project
from tests.support.restoring import restoring_stack_file


@contextmanager
def declared(folder, older_cli=False):
    """Only the places differ from the shipped file, so that this can run beside a user's own demo."""
    with own_corner() as (name, on_hosts):
        stack = _declare(folder, older_cli, name, on_hosts)
        try:
            yield stack
        finally:
            stack.namespace.remove()
            ssh(f"rm -rf ~/{name}")


def _declare(folder, older_cli, name, on_hosts):
    project, namespace = Project(folder, "gpu-dev", older_cli, as_the_checkout=True), Namespace(name)
    shutil.copytree(REPOSITORY / "examples/notebook", folder / "examples/notebook")
    shipped = yaml.safe_load((REPOSITORY / "stacks/Pulumi.gpu-dev.yaml").read_text())["config"]
    config = {key.removeprefix("gpuyard:"): value for key, value in shipped.items()}
    config["clusters"]["kube"] |= {"namespace": name, "domain": f"{name}.localhost"}
    config["clusters"]["hpc"]["dir"] = f"~/{name}"
    config["clusters"]["office"]["dir"] = on_hosts
    config["registries"]["lab"]["url"] = f"localhost:5000/{name}"
    project.declare(**config)
    return SimpleNamespace(project=project, namespace=namespace, dir=f"/home/alice/{name}", image=f"{name}/workbench")


@pytest.fixture
def undeployed(tmp_path):
    with declared(tmp_path / "project") as stack:
        yield stack


@pytest.fixture
def older(tmp_path):
    with declared(tmp_path / "project", older_cli=True) as stack:
        yield stack


@pytest.fixture(scope="module")
def dev(tmp_path_factory):
    """Deployed as the README does it. Tests use it, and change nothing that is deployed."""
    with declared(tmp_path_factory.mktemp("dev") / "project") as stack:
        stack.project.pulumi("up", "--yes", "-s", "gpu-dev")
        yield stack


@pytest.fixture(scope="module")
def ranks_log(dev):
    return run_ranks(dev)


@pytest.fixture(scope="module")
def nodes_log(dev):
    return run_nodes(dev)


@pytest.fixture(scope="module")
def second_up(dev, ranks_log, nodes_log):
    """It comes after both jobs have run, since what a run leaves must not count as a change."""

    def look():
        return url(dev), dev.namespace.pod("explore")["metadata"]["uid"], ssh(f"stat -c %y {dev.dir}/jobs/*")

    return SimpleNamespace(before=look(), steps=dev.project.up("--expect-no-changes").steps, after=look())


@pytest.fixture(scope="module")
def edited(tmp_path_factory):
    """A stack whose image was edited once, with what was seen then. A test that damages it ends with an `up`."""
    with declared(tmp_path_factory.mktemp("edited") / "project") as stack:
        stack.project.up()
        in_notebook(stack, "echo precious >/workspace/notes")
        stack.url_before = url(stack)
        stack.project.write("examples/notebook/welcome.py", 'MESSAGE = "Edited"\n')
        stack.steps = stack.project.up().steps
        stack.message_and_notes = in_notebook(stack, "python -c 'import welcome; print(welcome.MESSAGE)'; cat notes")
        stack.url_after = url(stack)
        yield stack


def run_ranks(dev):
    job = ssh(f"sbatch --wait --parsable {dev.dir}/jobs/ranks.sh").strip()
    return ssh(f"cat {dev.dir}/logs/ranks-{job}.out")


def run_nodes(dev):
    dev.project.submit("nodes")
    return dev.project.gpuyard("logs", "-f", "nodes").stdout


def url(dev):
    return dev.project.gpuyard("open", "explore").stdout.strip()


def in_notebook(dev, script):
    return dev.project.gpuyard("exec", "explore", "--", "sh", "-c", script).stdout


def drift_is_shown_and_repaired(dev):
    script = f"{dev.dir}/jobs/ranks.sh"
    original = ssh(f"cat {script}")
    ssh(f"sed -i 's/--nodes=2/--nodes=1/' {script}")
    dev.namespace.kubectl("scale", "deployment", "explore", "--replicas=0")
    tag = dev.project.pulumi("stack", "output", "images").stdout
    assert registry("DELETE", f"{dev.image}/manifests/{json.loads(tag)['workbench@lab'].partition('@')[2]}").ok
    left = tags(dev.image)

    preview = dev.project.preview("--diff")
    assert {(op, kind) for op, kind, _ in preview.steps} == {
        ("update", kind) for kind in ("File", "Deployment", "Image", "Rollout")
    }
    changed = [" ".join(line.split()) for line in preview.said.splitlines() if line.strip()[:1] in ("+", "-")]
    assert {"- #SBATCH --nodes=1", "+ #SBATCH --nodes=2"} <= set(changed)
    assert not any("--partition" in line for line in changed)
    assert "--nodes=1" in ssh(f"cat {script}")
    assert tags(dev.image) == left

    said = dev.project.up().said
    assert ssh(f"cat {script}") == original
    assert ssh(f"cat {script}.edited-*") == original.replace("--nodes=2", "--nodes=1")
    assert f"kept as {script}.edited-" in said
    assert len(tags(dev.image)) == len(left) + 1
    assert in_notebook(dev, "echo back") == "back\n"


def test_preview_changes_nothing_and_shows_the_script_and_the_cost(undeployed):
    said = undeployed.project.preview("--diff", "--show-full-output", "--policy-pack", "policies").said
    assert f"--output={undeployed.dir}/logs/ranks-%j.out" in said
    assert "at most 154.67 NTD" in said
    assert undeployed.namespace.names() == []
    assert tags(undeployed.image) == []
    assert run("podman", "images", "--quiet", f"localhost:5000/{undeployed.image}").stdout == ""
    assert ssh(f"ls -d {undeployed.dir} 2>/dev/null || true") == ""


def test_up_gives_a_pod_that_holds_a_gpu_and_names_its_image_by_digest(dev):
    (container,) = dev.namespace.pod("explore")["spec"]["containers"]
    assert container["resources"]["limits"]["nvidia.com/gpu"] == "1"
    (tag,) = tags(dev.image)
    digest = registry("HEAD", f"{dev.image}/manifests/{tag}").headers["Docker-Content-Digest"]
    assert (
        container["image"] == f"localhost:5000/{dev.image}@{digest}" == dev.project.outputs()["images"]["workbench@lab"]
    )
    service = dev.namespace.get("service", "explore")["spec"]
    assert (service["type"], service["ports"][0]["port"]) == ("ClusterIP", 8888)


def test_jupyterlab_runs_a_cell_with_the_token_and_refuses_without(dev):
    host = f"explore.{dev.namespace.name}.localhost"
    eventually(lambda: through_ingress(host, "/api").ok)
    assert url(dev).startswith(f"http://{host}:8080/lab?token=")
    assert browser.run_cell(url(dev), "import welcome; print(welcome.MESSAGE, 6 * 7)") == "Hello from gpuyard 42"
    assert browser.asks_for_token(url(dev).partition("?")[0])
    assert through_ingress(host, "/api/contents").status_code == 403
    assert through_ingress(host, "/api/contents?token=wrong").status_code == 403


def test_logs_shell_and_exec_reach_the_notebook(dev):
    # The log must stay free of the token even after a request that carries it.
    host, query = f"explore.{dev.namespace.name}.localhost", url(dev).partition("?")[2]
    eventually(lambda: through_ingress(host, f"/lab?{query}").ok)
    log = dev.project.gpuyard("logs", "explore").stdout
    assert "Jupyter Server" in log
    assert url(dev).partition("token=")[2] not in log
    assert (
        dev.project.gpuyard("shell", "explore", input="echo $PWD ${BASH_VERSION:+bash}\n").stdout == "/workspace bash\n"
    )
    assert dev.project.gpuyard("exec", "explore", "--", "sh", "-c", "exit 7", check=False).returncode == 7
    assert int(in_notebook(dev, "df -m --output=size /dev/shm | tail -1")) > 64


def test_the_script_runs_16_ranks_in_a_container_when_handed_to_sbatch(ranks_log):
    lines = [line for line in ranks_log.splitlines() if line.startswith("rank")]
    assert sorted(lines) == sorted(f"rank {n} of 16 on gn{n // 8 + 1}, in python.sif" for n in range(16))


def test_the_podman_hosts_run_their_job(nodes_log):
    assert re.findall(r"node (\d) of 2 has /dev/nvidia\d /dev", nodes_log) in (["0", "1"], ["1", "0"])


def test_a_second_up_changes_nothing(second_up):
    assert second_up.steps == []
    assert second_up.before == second_up.after


@pytest.mark.usefixtures("second_up")
def test_the_state_holds_no_secret_and_no_path_of_this_machine(dev):
    env, state = dev.project.env, dev.project.stored_text()
    kinds = {"secrets": "secrets", "objects": "deployments,pods,services,ingresses,configmaps,events"}
    places = {name: dev.namespace.kubectl("get", listed, "-o", "json") for name, listed in kinds.items()}
    for secret in (env["LAB_REGISTRY_PASSWORD"], url(dev).partition("token=")[2]):
        assert leaks.holding([secret], state=state, **places) == ["secrets"]
    for text in (env["KUBECONFIG"], env["GPUYARD_SSH_CONFIG"], "PRIVATE KEY"):
        assert text not in state
    resources = json.loads(dev.project.pulumi("stack", "export").stdout)["deployment"]["resources"]
    assert str(dev.project.folder) not in json.dumps(resources)
    assert {f"gpuyard:index:{name}" for name in ("Image", "Notebook", "Job")} <= {r["type"] for r in resources}


def test_editing_the_context_rebuilds_and_rolls_and_nothing_else(edited):
    assert edited.steps == [
        ("update", "Deployment", "explore@kube"),
        ("update", "Image", "workbench@lab"),
        ("update", "Rollout", "explore@kube"),
    ]
    assert edited.message_and_notes == "Edited\nprecious\n"
    assert edited.url_after == edited.url_before


def test_drift_is_shown_and_repaired(edited):
    drift_is_shown_and_repaired(edited)


def test_a_broken_ratio_stops_preview_and_up_before_any_change(dev):
    jobs = dev.project.config["jobs"]
    with restoring_stack_file(dev.project):
        dev.project.declare(jobs={"new": jobs["ranks"], "greedy": jobs["ranks"] | {"nodes": 1, "gpus": 1, "cpus": 5}})
        for outcome in (dev.project.preview(fails=True), dev.project.up(fails=True)):
            assert f"stacks/Pulumi.gpu-dev.yaml:{dev.project.line_of('cpus: 5')}: error [cpus-per-gpu]" in outcome.said
            assert "fix: Set `cpus: 4`" in outcome.said
            assert outcome.steps == []
    assert ssh(f"cd {dev.dir}/jobs; ls *.sh") == "ranks.sh\n"


def test_destroy_leaves_logs_and_the_volume_and_a_later_up_finds_it(edited):
    run_ranks(edited)
    run_nodes(edited)
    logs = ssh(f"ls {edited.dir}/logs")
    try:
        edited.project.destroy()
        assert edited.namespace.names() == ["PersistentVolumeClaim/explore"]
        assert any("/stack." in name for name in edited.namespace.names("configmaps"))
        assert tags(edited.image) == []
        assert ssh(f"ls {edited.dir}/logs") == logs != ""
        assert ssh(f"cd {edited.dir}; find . -name '*.sh' -o -name owners") == ""
    finally:
        edited.project.up()
    assert in_notebook(edited, "cat notes") == "precious\n"


@pytest.mark.slow
def test_up_drift_and_destroy_with_the_older_cli(older):
    assert older.project.pulumi("version").stdout.strip().lstrip("v") == "3.125.0"
    older.project.up("--policy-pack", "policies")
    drift_is_shown_and_repaired(older)
    assert older.project.preview("--expect-no-changes").steps == []
    older.project.destroy()
    assert older.namespace.names() == ["PersistentVolumeClaim/explore"]
    assert tags(older.image) == []
    assert ssh(f"find {older.dir} -name '*.sh'") == ""

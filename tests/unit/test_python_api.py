"""The components in a program of the user's own, against Pulumi's mocks."""

import inspect
import json
import runpy
import subprocess
import sys
import textwrap
from pathlib import Path
from typing import Literal, get_args, get_origin, get_type_hints, is_typeddict

import pulumi
import pytest

import gpuyard
from gpuyard.api import keys
from gpuyard.execution.script import own_part_at
from gpuyard.offline import checked_plan, render_offline
from gpuyard.resources import declare_stack
from gpuyard.spec import cluster, images, workloads
from gpuyard.spec.project import find_stack
from gpuyard.spec.validation import models_in
from tests.support.mocked import Resources
from tests.types import make_stub

START = """import pulumi, gpuyard, pathlib
with gpuyard.stack():
    hpc = gpuyard.Cluster("hpc", site="twcc", ssh="login", account="x")
    small = {"image": "/a.sif", "run": "x", "gpus": 1, "time": "1h"}
"""


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Runs a program whose block goes on with this text, from line 5."""
    monkeypatch.chdir(tmp_path)
    Path("Pulumi.yaml").write_text("name: gpuyard\n")

    def run(text, resources=None, **options):
        program = tmp_path / "program.py"
        program.write_text(START + textwrap.indent(textwrap.dedent(text).strip("\n"), "    ") + "\n")
        return (resources or Resources()).run(lambda: runpy.run_path(str(program)) and None, **options)

    return run


def choices_in(annotation):
    if get_origin(annotation) is Literal:
        return set(get_args(annotation))
    return {choice for argument in get_args(annotation) for choice in choices_in(argument)}


def typed_dicts_in(annotation):
    return [annotation] if is_typeddict(annotation) else [t for a in get_args(annotation) for t in typed_dicts_in(a)]


def assert_same_keys(typed, fields, also=frozenset()):
    hints = {key.removesuffix("_"): hint for key, hint in get_type_hints(typed).items()}
    assert is_typeddict(typed)
    assert {*hints, *also} == set(fields), typed
    required = {key for key in hints if fields[key].is_required()} - {"kind"}  # A site gives the kind.
    assert typed.__required_keys__ == required, typed
    for key, hint in hints.items():
        assert choices_in(hint) == choices_in(fields[key].annotation), (typed, key)
        for inner, inner_model in zip(
            dict.fromkeys(typed_dicts_in(hint)), models_in(fields[key].annotation), strict=True
        ):
            assert_same_keys(inner, inner_model.written_fields())


@pytest.mark.parametrize(
    ("name", "fields"),
    [
        ("Job", workloads.JobSpec.written_fields()),
        ("Service", workloads.Service.written_fields()),
        ("Notebook", workloads.Notebook.written_fields()),
        ("Image", images.ImageSpec.written_fields()),
        ("Registry", images.Registry.written_fields()),
        ("Cluster", cluster.fields_of_every_kind()),
    ],
)
def test_the_arguments_are_the_stack_files_keys(name, fields):
    spelled_out = set(inspect.signature(getattr(gpuyard, name)).parameters) - {"name", "opts", "password", "keys"}
    assert_same_keys(getattr(keys, f"{name}Keys"), fields, spelled_out)


def test_the_stub_that_editors_read_is_current():
    assert make_stub.STUB.read_text() == make_stub.stub(), "Run `python tests/types/make_stub.py`."


NEW_KIND = """
import json, sys, types, typing
from gpuyard import kinds
kinds.KINDS["lsf"] = kinds.KINDS["slurm"]._replace(cluster="lsf.LsfCluster")

from pydantic import Field
from gpuyard.backends.batch.cluster import BatchCluster
from gpuyard.spec.units import Memory

class LsfCluster(BatchCluster):
    reserve: Memory | None = Field(None, description="Memory to reserve.")

sys.modules["gpuyard.lsf"] = types.SimpleNamespace(LsfCluster=LsfCluster)

from gpuyard import ClusterKeys
from gpuyard.start.schema import text_of

hints, schema = typing.get_type_hints(ClusterKeys), json.loads(text_of("profile"))["properties"]
assert "lsf" in typing.get_args(hints["kind"]) and hints["reserve"] == str | None
assert "lsf" in schema["kind"]["anyOf"][0]["enum"] and "90GB" in schema["reserve"]["anyOf"][0]["examples"]
"""


def test_a_kind_that_is_registered_shows_in_the_keys_and_in_the_schema():
    subprocess.run([sys.executable, "-c", NEW_KIND], check=True)


def test_the_docs_name_all_that_is_public():
    page = (Path(__file__).parents[2] / "docs/python.md").read_text().partition("## What is public")[2]
    assert [name for name in gpuyard.__all__ if f"`{getattr(gpuyard, name).__name__}" not in page] == []


def test_the_program_in_the_docs_runs(run):
    page = (Path(__file__).parents[2] / "docs/python.md").read_text()
    Path("docs.py").write_text(page.partition("```python\n")[2].partition("```")[0])

    def program():
        pulumi.runtime.set_all_config({"gpuyard:hf_token": "x"})
        runpy.run_path("docs.py")

    assert Resources().run(program).exports == {name: f"/folder/jobs/{name}.sh" for name in ("train-0.1", "train-0.01")}


def test_the_commands_start_without_pulumi():
    code = "import sys, gpuyard, gpuyard.cli.main; print([name for name in sys.modules if name.startswith('pulumi')])"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"


def test_it_declares_what_the_stack_file_would(run):
    from_python = run("gpuyard.Job('b', cluster=hpc, after=gpuyard.Job('a', cluster=hpc, **small), **small)").inputs
    small = {"image": "/a.sif", "run": "x", "gpus": 1, "time": "1h"}
    config = {
        "gpuyard:clusters": {"hpc": {"site": "twcc", "ssh": "login", "account": "x"}},
        "gpuyard:jobs": {"a": small, "b": small | {"after": "a"}},
    }
    Path("Pulumi.dev.yaml").write_text(json.dumps({"config": config}))

    def program():
        pulumi.runtime.set_all_config({key: json.dumps(value) for key, value in config.items()})
        declare_stack()

    from_file = Resources().run(program).inputs
    assert ("index:Job", "b@hpc") in from_python
    assert from_python | {("index:Job", f"{name}@hpc"): {} for name in "ab"} == from_file
    assert not Path(".gpuyard/dev.json").exists()


def test_outputs_and_a_name_on_two_clusters(run):
    resources = run("""
        lab = gpuyard.Registry("lab", url="example.org/x", username="me", password=pulumi.Output.from_input("pw"))
        kube = gpuyard.Cluster("kube", kind="kubernetes", namespace="n", domain="x.org", ingress={"class_": "nginx"})
        image = gpuyard.Image("tools", from_="python:3", pip=["torch"], registry=lab)
        here = gpuyard.Notebook("lab", cluster=kube, image=image)
        there = gpuyard.Notebook("lab", cluster=hpc, image="/a.sif", gpus=1)
        job = gpuyard.Job("a", cluster=hpc, submit="on-change", **small)
        pulumi.export("all", [image.digest, here.url, there.url, job.script, job.run_id])
    """)
    assert resources.exports == {"all": ["sha256:1", "http://lab.x.org/", None, "/folder/jobs/a.sh", "17"]}
    assert resources.inputs["Ingress", "lab@kube"]["spec"]["ingressClassName"] == "nginx"
    assert '"password": "pw"' in resources.inputs["gpuyard", "gpuyard:registries"]["registries"]["value"]
    assert "bWU6cHc=" in json.dumps(resources.inputs["Secret", "lab@kube.pull"])


def test_each_workload_has_its_own_value_of_a_secret(run):
    inputs = run("""
        office = gpuyard.Cluster("office", kind="podman", hosts=["h"])
        gpuyard.Job("a", cluster=hpc, secrets={"KEY": "first-value"}, **small)
        kube = gpuyard.Cluster("kube", kind="kubernetes", namespace="n")
        gpuyard.Job("a", cluster=kube, image="python:3", run="x", secrets={"KEY": pulumi.Output.concat("third-value")})
        gpuyard.Job("b", cluster=office, image="python:3", run="x", secrets={"KEY": pulumi.Output.concat("second-value")})
    """).inputs
    assert "first-value" in inputs["File", "secrets/a.env@hpc"]["content"]["value"]
    assert "second-value" in inputs["File", "secrets/b.env@office/h"]["content"]["value"]
    assert "third-value" in str(inputs["Secret", "a@kube"]["stringData"])
    everything = str(inputs) + Path(".gpuyard/dev.json").read_text()
    assert (everything.count("first-value"), everything.count("second-value")) == (1, 1)


def test_a_components_parent_is_the_users(run):
    urn = run("""
        team = pulumi.ComponentResource("my:index:Team", "team")
        pulumi.export("urn", gpuyard.Job("a", cluster=hpc, opts=pulumi.ResourceOptions(parent=team), **small).urn)
    """).exports["urn"]
    assert urn.endswith("my:index:Team$gpuyard:index:Job::a@hpc")


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (
            "gpuyard.Job('a', cluster=hpc,\n cpus=5, **small)",
            r"program.py:6: error \[cpus-per-gpu\](.|\n)*Set `cpus=4`",
        ),
        ("gpuyard.Job('a', cluster=hpc, partition='x', **small)", r"py:5: error \[unknown-key\](.|\n)*mean `queue`"),
        ("gpuyard.Job('a', cluster='hcp', **small)", r"py:5: error \[unknown-cluster\]"),
        ("gpuyard.Job('a', cluster=[hpc], **small)", r"py:5: (.|\n)*use a loop"),
        ("gpuyard.Job('a b', cluster=hpc, **small)", r"py:5: error \[invalid-name\]"),
        ("gpuyard.Job('', cluster=hpc, **small)", r"py:5: error \[invalid-name\]"),
        ("gpuyard.Job('a', cluster=hpc, secrets=['UNSET_ONE'], **small)", r"py:5: error \[missing-secret\]"),
        ("gpuyard.Job('a', cluster=hpc, secrets={'A': None}, **small)", r"py:5: .*the secret A is a `NoneType`"),
        ("gpuyard.Job('a', cluster=hpc, env={'A': pulumi.Output.concat('x')}, **small)", "py:5: .*can't hold one"),
        ("gpuyard.Job('a', cluster=hpc, setup=f'{pulumi.Output.concat()}', **small)", "py:5: .*can't hold one"),
        ("gpuyard.Job('a', cluster=hpc, modules={'a', 'b'}, **small)", "py:5: .*a `set` can't be a value"),
        ("for _ in 'ab': gpuyard.Job('a', cluster=hpc, **small)", "py:5: .*declared already, at program.py:5"),
        ("gpuyard.Cluster('hpc', kind='slurm')", "py:5: .*declared already, at program.py:3"),
        ("gpuyard.Image('i',\n from_='No Such')", r"py:6: error \[invalid-value\] image `i`, `from`"),
        ("gpuyard.Job('a', cluster='other', after=gpuyard.Job('b', cluster=hpc, **small), **small)", "another cluster"),
        (
            "office = gpuyard.Cluster('office', kind='podman', hosts=[{'ssh': 'h', 'gpus': 2}])\n"
            "for name in 'abc': gpuyard.Service(name, cluster=office, image='python:3', gpus=1)",
            r"py:6: error \[host-gpus\] service `c`",
        ),
    ],
)
def test_a_fault_has_its_line_and_nothing_is_declared(run, text, said):
    resources = Resources()
    with pytest.raises(pulumi.RunError, match=said):
        run(f"{text}\npulumi.export('script', gpuyard.Job('fine', cluster=hpc, **small).script)", resources)
    assert [kind for kind, _ in resources.inputs if not kind.startswith("index:")] == []
    assert not Path(".gpuyard").exists()


def test_the_users_own_exception_is_what_ends_the_program(run):
    resources = Resources()
    with pytest.raises(ZeroDivisionError):
        run("pulumi.export('script', gpuyard.Job('a', cluster=hpc, **small).script)\n1 / 0", resources)
    assert ("File", "jobs/a.sh@hpc") not in resources.inputs


def test_there_is_one_block(run):
    with pytest.raises(pulumi.RunError, match=r"test_python_api.py:\d+: .* outside `with gpuyard.stack\(\):`"):
        gpuyard.Cluster("hpc", site="twcc")
    with pytest.raises(pulumi.RunError, match="twice"):
        run("with gpuyard.stack(): gpuyard.Cluster('other', kind='slurm', ssh='h')")


def test_the_stack_file_and_the_program_are_one_stack(run):
    Path("team.yaml").write_text("clusters:\n  dept: {kind: slurm, ssh: h}\n")
    Path("Pulumi.dev.yaml").write_text("config:\n  gpuyard:owner: ann\n  gpuyard:include: team.yaml\n")
    inputs = run("gpuyard.Job('a', cluster='dept', **small)").inputs
    assert inputs["File", "jobs/a.sh@dept"]["stack"] == "ann/gpuyard/dev"
    with pytest.raises(pulumi.RunError, match=r"program.py:5: .*declared already, at team.yaml:2"):
        run("gpuyard.Cluster('dept', kind='pbs', ssh='h')")


def test_the_commands_know_the_last_up_and_a_preview_leaves_no_record(run):
    text = "gpuyard.Job('a', cluster=hpc, code=pathlib.Path.cwd(), **small)"
    run(text, preview=True)
    assert not Path(".gpuyard").exists()
    file = run(text).inputs["File", "jobs/a.sh@hpc"]
    script = file["content"] + own_part_at(file["own_part"])
    plan = checked_plan(find_stack("dev"))
    assert [(finding.rule, finding.severity) for finding in plan.findings] == [("recorded-program", "warning")]
    assert plan.jobs[0].spec.code == "."
    assert render_offline(plan)["hpc/a.sh"].replace("/STAND-IN-FOR-HOME/gpuyard", "/folder") == script
    Path(".gpuyard/dev.json").write_text("{")
    assert "Run `pulumi up`" in checked_plan(find_stack("dev")).findings[0].fix

"""What must not be done twice, or at all. It is counted here; benchmarks/ has the times."""

import json
import os
import subprocess
import sys
import time

import pytest

from gpuyard.artifacts.code import snapshot as code
from gpuyard.backends.batch.control import BatchControl
from gpuyard.interfaces.lifecycle import Call
from gpuyard.kinds import LIFECYCLES, load
from gpuyard.lifecycles import file, folder
from gpuyard.lifecycles.artifact import Tidy
from gpuyard.plan import build_inputs, sums
from gpuyard.plan.code import read_tree
from gpuyard.provider import schema
from gpuyard.remote.local import LocalTransport
from gpuyard.spec.images import ImageSpec
from gpuyard.storage.build_folder import new_build_folder
from gpuyard.storage.connection import Connection
from tests.support.lab import REPOSITORY, run


class Counting(LocalTransport):
    def __init__(self):
        super().__init__("local")
        self.channels, self.scripts = 0, []

    def start(self, command):
        self.channels += 1
        return super().start(command)

    def run(self, script, **options):
        self.scripts.append(script)
        return super().run(script, **options)

    def run_short(self, script, functions=""):
        self.scripts.append(script)
        return super().run_short(script, functions)


def new_call():
    return Call(Connection(schema.Settings(kind="slurm"), Counting()), "name", lambda _: None, lambda _: None)


@pytest.fixture
def source(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    for name in ("src", "there"):
        (tmp_path / name).mkdir()
    for name in ("a.py", "b.py", "Containerfile", "big.sif"):
        (tmp_path / "src" / name).write_text("1")
    (tmp_path / "big.def").write_text("# ours\nBootstrap: localimage\nFrom: src/big.sif\n")
    return tmp_path / "src"


def snapshot(source, number=0):
    place = {"host": "local", "folder": str(source.parent / "there"), "stack": "p/s", "source": "src"}
    return schema.CodeInputs(path=f"code/src-{number:012}", artifact=f"{number:012}", **place)


def past_the_clocks_tick():
    time.sleep(0.06)


@pytest.mark.parametrize("image", [None, {"context": "src"}, {"definition": "big.def"}])
def test_an_unchanged_file_is_not_read_again_and_any_edit_is_seen(source, monkeypatch, image):
    def hashed():
        return (
            build_inputs.inputs_hash(ImageSpec(**image), source.parent)
            if image
            else read_tree(source, source.parent).hash
        )

    past_the_clocks_tick()
    first, read, file_hash = hashed(), [], sums.file_hash
    monkeypatch.setattr(sums, "file_hash", lambda path: read.append(path) or file_hash(path))
    assert (hashed(), read) == (first, [])
    before = (source / "big.sif").stat()
    (source / "big.sif").write_text("2")
    os.utime(source / "big.sif", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert (hashed() != first, read) == (True, [str(source / "big.sif")])


@pytest.mark.parametrize("damage", ["{", "[]", '{"a.py": 1}'])
def test_a_damaged_or_unwritable_memory_only_costs_time(source, damage, monkeypatch):
    past_the_clocks_tick()
    first = read_tree(source, source.parent).hash
    (memory,) = source.parent.glob("cache/gpuyard/sums/*")
    memory.write_text(damage)
    assert read_tree(source, source.parent).hash == first
    monkeypatch.setenv("XDG_CACHE_HOME", "/dev/null")
    assert read_tree(source, source.parent).hash == first


def test_the_cluster_reads_only_the_files_of_a_snapshot_that_were_touched(source, tmp_path, monkeypatch):
    def is_intact_and_read():
        (tmp_path / "read").write_text("")
        return code.Snapshot(new_call()).is_intact(inputs, schema.State()), (tmp_path / "read").read_text().split()

    inputs = snapshot(source)
    code.Snapshot(new_call()).create(inputs)
    (spy := tmp_path / "sha256sum").write_text(
        f'#!/bin/sh\necho "$@" >>{tmp_path}/read; PATH=${{PATH#*:}} sha256sum "$@"'
    )
    spy.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    past_the_clocks_tick()
    there = tmp_path / "there" / inputs.path
    (there / "checkpoint").write_text("a job's")
    assert is_intact_and_read() == (True, [])
    (there / "a.py").touch()
    assert is_intact_and_read() == (True, ["./a.py"])
    (there / "a.py").write_text("2")
    os.utime(there / "a.py", (0, 0))
    assert is_intact_and_read() == (False, ["./a.py"])
    (there / "a.py").write_text("1")
    (there / "b.py").unlink()
    assert is_intact_and_read() == (False, ["./a.py"])


def test_a_refresh_asks_five_things_on_one_channel_however_much_there_is(source):
    snapshots = [snapshot(source, number) for number in range(5)]
    place = snapshots[0].model_dump(include={"host", "folder", "stack"})
    scripts = [schema.FileInputs(path=f"jobs/{number}.sh", content="true\n", **place) for number in range(20)]
    writer = new_call()
    made = [(file.File, inputs, file.File(writer).create(inputs)) for inputs in scripts]
    assert (writer.connection.transport.channels, len(writer.connection.transport.scripts)) == (1, 20)
    made += [(code.Snapshot, inputs, code.Snapshot(writer).create(inputs)) for inputs in snapshots]
    top = schema.FolderInputs(dir=place["folder"], **place)
    made.append((folder.Folder, top, folder.Folder(writer).create(top)))
    made.append((Tidy, schema.TidyInputs(keep=[inputs.artifact for inputs in snapshots], **place), schema.State()))
    reader = new_call()
    assert all(kind(reader).read(inputs, state) == (inputs, state) for kind, inputs, state in made)
    assert (reader.connection.transport.channels, len(reader.connection.transport.scripts)) == (1, 5)


def test_status_asks_the_scheduler_once_however_many_jobs_there_are(plan_of, tmp_path):
    jobs = {f"job{number}": {"image": "/a.sif", "run": "x"} for number in range(50)}
    plan = plan_of(
        f"gpuyard:clusters: {{c: {{kind: slurm, ssh: local, dir: {tmp_path}}}}}\ngpuyard:jobs: {json.dumps(jobs)}"
    )
    control = BatchControl(plan.jobs[0].cluster, plan.identity)
    queue = "".join(f"{n}|PENDING|Priority|gpuyard-{key}\n" for n, key in enumerate(control.keys(list(jobs)).values()))

    class WithSlurm(Counting):
        def run(self, script, **options):
            return super().run(
                f"squeue() {{ echo >>{tmp_path}/asked; printf '{queue}'; }}; sacct() {{ squeue; }}\n{script}"
            )

    control.transport = WithSlurm()
    assert [run.state for run in control.runs_of(*jobs)] == ["queued"] * 50
    assert (tmp_path / "asked").read_text() == "\n"


def test_a_stack_with_no_kubernetes_never_imports_its_sdk(tmp_path):
    clusters = "{s: {kind: slurm, ssh: local}, p: {kind: podman, hosts: local}}"
    jobs = "{a: {cluster: [s, p], image: 'python:3', run: x}}"
    (tmp_path / "Pulumi.yaml").write_text("name: gpuyard\nruntime: python\n")
    (tmp_path / "Pulumi.dev.yaml").write_text(f"config: {{gpuyard:clusters: {clusters}, gpuyard:jobs: {jobs}}}")
    program = """import sys
from gpuyard.resources import program
from gpuyard.spec.project import find_stack
from gpuyard.kinds import LIFECYCLES, load
from tests.support.mocked import Resources
program._confirm_same_config = lambda plan: None
made = Resources().run(lambda: program.declare(find_stack("dev"), program.Program()), preview=True)
list(map(load, LIFECYCLES.values()))
print(("File", "jobs/a.sh@s") in made.inputs, "pulumi_kubernetes" in sys.modules)"""
    done = run(sys.executable, "-c", program, cwd=tmp_path, env=os.environ | {"PYTHONPATH": str(REPOSITORY)})
    assert done.stdout.split()[-2:] == ["True", "False"]


def test_each_type_of_resource_has_its_own_lifecycle():
    tokens = {kind.token for kind in vars(schema).values() if hasattr(kind, "token")}
    assert {token: load(LIFECYCLES[token]).inputs.token for token in LIFECYCLES} == {token: token for token in tokens}


def test_the_build_folder_of_a_killed_up_goes_and_that_of_a_live_one_stays(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    killed = """import os
from gpuyard.storage.build_folder import new_build_folder
from gpuyard.remote.local import LocalTransport
with new_build_folder(LocalTransport("local"), None):
    os._exit(0)"""
    subprocess.run([sys.executable, "-c", killed], check=True)
    assert len(list(tmp_path.iterdir())) == 1
    with (
        new_build_folder(LocalTransport("local"), None) as first,
        new_build_folder(LocalTransport("local"), None) as second,
    ):
        assert set(map(str, tmp_path.iterdir())) == {first.path, second.path}

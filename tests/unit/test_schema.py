"""`gpuyard schema` agrees with `gpuyard check`."""

import json
import re
from functools import cache

import pytest
from jsonschema import Draft7Validator
from typer.testing import CliRunner

from gpuyard import sites
from gpuyard.cli.main import application
from gpuyard.spec.yaml_file import read_yaml
from tests.support.lab import REPOSITORY

PAGES = [REPOSITORY / "README.md", *sorted((REPOSITORY / "docs").rglob("*.md"))]
BLOCKS = [block for page in PAGES for block in re.findall(r"```yaml\n(.*?)```", page.read_text(), re.S)]
EXAMPLES = [block for block in BLOCKS if re.search(r"(?m)^(config|clusters):", block)]
STACKS = sorted([*REPOSITORY.glob("stacks/Pulumi.*.yaml"), *REPOSITORY.glob("examples/*/Pulumi.*.yaml")])


@cache
def schema(kind):
    return json.loads(CliRunner().invoke(application(), ["schema", kind]).output)


def faults(kind, path):
    return [error.message for error in Draft7Validator(schema(kind)).iter_errors(read_yaml(path).data)]


@pytest.mark.parametrize("kind", ["stack", "profile", "include"])
def test_it_is_a_schema_that_knows_the_form_of_every_key(kind):
    Draft7Validator.check_schema(schema(kind))
    assert "{}" not in json.dumps(schema(kind)), "Say how the new type is written: see spec/forms.py."


def test_the_definitions_keep_the_names_that_projects_have_committed():
    names = set(schema("stack")["definitions"])
    assert names >= {"Cluster", "Registry", "Image", "Job", "Service", "Notebook", "Node", "PodmanHost"}
    assert names == set(re.findall(r"#/definitions/(\w+)", json.dumps(schema("stack"))))


@pytest.mark.parametrize("path", [*STACKS, *sites.built_in().values()], ids=lambda path: path.name)
def test_shipped_files_fit(path):
    assert faults("stack" if path in STACKS else "profile", path) == []


@pytest.mark.parametrize("text", EXAMPLES, ids=range(len(EXAMPLES)))
def test_examples_in_the_docs_fit(text, tmp_path):
    (tmp_path / "a.yaml").write_text(text)
    assert faults("stack" if re.search("(?m)^config:", text) else "include", tmp_path / "a.yaml") == []


GOOD = [
    *("memory: 90GB", "memory: 1.5 ti", "time: 1d12h", "time: 2 Hours 30 min", "time: 4:00:00", "time: 1-12:00:00"),
    *("gpus: 2", "gpus: 'V100:8'", "cpus: 4", "cpus: 2000m", "modules: cuda", "modules: [a, b]", "ports: 6006"),
    *("requeue: 3", "requeue: {max: 3, signal: sigusr1}", "mail: a@b.edu", "mail: {to: a@b.edu, events: end}"),
    *("venv: timm", "venv: [a, b]", "mounts: '/a:/b:ro'", "env: {A: 1, B: true}", "sweep: {A: 1, B: [x, y]}"),
    *("directives: {exclusive: null, nice: 5}", "queue: null"),
]
BAD = [
    *("gpu: 1", "memory: 90", "memory: 90XB", "time: 60", "time: '4:00'", "time: ''", "gpus: many", "gpus: -1"),
    *("cpus: 0", "nodes: 0", "launch: per-cpu", "requeue: {maks: 3}", "requeue: 0", "mail: 'a b'", "mounts: [/a]"),
    *("env: {1A: x}", "env: [A]", "sweep: {A: []}", "ports: [70000]", "workdir: relative"),
    *("mail: {to: a, events: []}", "requeue: 1001", "requeue: {max: 1, signal: HUP}"),
]


@pytest.mark.parametrize("keys", GOOD + BAD)
def test_it_takes_a_value_exactly_when_the_reader_does(keys, one_job, tmp_path):
    read = not one_job(keys, "kind: slurm, ssh: local").stack.findings
    assert (read, not faults("stack", tmp_path / "stack.yaml")) == (keys in GOOD, keys in GOOD)


@pytest.mark.parametrize(
    ("kind", "text", "fits"),
    [
        ("stack", "{encryptionsalt: x, config: {'aws:region': x, 'gpuyard:jobs': ''}}", True),
        ("stack", "config: {'gpuyard:secrets': {A: {secure: x}}, 'gpuyard:include': a.yaml}", True),
        ("stack", "config: {'gpuyard:notebooks': {a: {storage: none}, b: {storage: {size: 1GB}}}}", True),
        ("stack", "config: {'gpuyard:secrets': {A: plain}}", False),
        ("stack", "config: {'gpuyard:job': {}}", False),
        ("stack", "config: {'gpuyrd:jobs': {}}", False),
        ("stack", "'gpuyard:jobs': {}", False),
        ("profile", "{kind: podman, hosts: [a, {ssh: b, gpus: 2}, {ssh: c, gpus: [1]}]}", True),
        ("profile", "site: twcc", False),
        ("profile", "queues: {a: {max_tim: 1h}}", False),
        ("include", "config: {'gpuyard:jobs': {a: {gpus: 1}}}", True),
        ("include", "owner: ann", False),
    ],
)
def test_the_outline_of_each_kind_of_file(kind, text, fits, tmp_path):
    (tmp_path / "a.yaml").write_text(text)
    assert (not faults(kind, tmp_path / "a.yaml")) == fits

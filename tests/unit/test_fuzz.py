"""Whatever a parser is given, it ends soon, with a result or with an error of ours.

For a long run: FUZZ_SEED=1 FUZZ_SIZE=2000 pytest tests/unit/test_fuzz.py
"""

import json
import re
from contextlib import suppress
from pathlib import Path

import pytest
import yaml

from gpuyard.findings import GpuyardError, InputError
from gpuyard.plan import ignore
from gpuyard.spec import yaml_nodes
from gpuyard.spec.yaml_file import read_yaml
from tests.support.fuzzing import cpu_cap, damaged, seeded, stretched, with_odd_value
from tests.support.parsers import PARSERS, STRUCTURED, YAML


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read(name, text):
    with cpu_cap(5):
        return PARSERS[name][0](text)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", PARSERS)
def test_damaged_input(name):
    examples = PARSERS[name][1]
    assert "Finding(" not in repr(read(name, examples[0])).replace("findings=[Finding(", ""), "The example is bad."
    for case, rng in enumerate(seeded(name)):
        text = rng.choice(examples)
        if case % 20 == 19:
            text = stretched(rng, text, 5000)
        elif name in STRUCTURED and case % 2:
            text = json.dumps(
                with_odd_value(rng, json.loads(text) if text[0] == "{" else yaml.load(text, yaml.CSafeLoader))
            )
        else:
            text = damaged(rng, text)
        with suppress(GpuyardError):
            read(name, text)


MANY = 100_000
SLOW_ONCE = {
    "digits": ("yaml", "a: " + "1" * MANY + "x"),
    "escaped quotes": ("yaml", "a: é" + '\\"' * MANY),
    "spaces in a model": ("value", "a" + " " * 3 * MANY + "x"),
    "colons in a URL": (".env", "A=://" + ":" * MANY),
    "stars": ("ignore file", "*a" * 25 + "b"),
    "brackets": ("ignore file", "[" * 20_000),
    "here-documents": ("Dockerfile", "<<a\n" * 40_000),
    "doubled arguments": ("Dockerfile", "ARG A=x\n" + "ARG A=$A$A\n" * 31 + "FROM $A"),
    "doubled variables": ("script", "A=x\n" + "A=$A$A\n" * 28 + "srun $A"),
    "assignments": ("script", "# " + "a=" * 30_000),
    "a repeated secret": ("script", "# " + "TOKEN=abcdefgh " * 4000),
    "half an array": ("batch notes", "".join(f"./j/7@exit.{n}:1 0 10000\n" for n in range(5000))),
    "an empty definition": ("definition", "\n" * MANY),
    "blank lines": ("qstat", "\n" * 3 * MANY),
    "commas": ("podman gpus", "," * MANY),
    "spaces in a setting": ("slurm config", "A = a" + " " * MANY + "b"),
    "routes": (
        "pbs queues",
        json.dumps(
            {"Queue": {f"q{n}": {"route_destinations": ",".join(f"q{m}" for m in range(15))} for n in range(15)}}
        ),
    ),
}


@pytest.mark.parametrize(("name", "text"), SLOW_ONCE.values(), ids=SLOW_ONCE)
def test_what_could_backtrack_or_double_is_read_within_the_cap(name, text):
    assert read(name, text) is not None


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("squeue and sacct", "7||0:0\n8|FAILED|:0\n9|FAILED|3:0", r"\[QueueEntry\(id='8', state='failed'.*exit_code=3"),
        ("qstat", '"7.a": {\n "job_state": "F",\n "Exit_status": "x"', "state='unknown'"),
        ("batch notes", "./j/7@failure:1 3 1\n./j/7@exit:2 3 1", "state='failed', reason=None, exit_code=3"),
        ("batch notes", "./j/7@exit:2 x", "state='unknown'"),
        (
            "pbs queues",
            '{"Queue": {"q": {"resources_max": {"nodect": "2"}, "resources_min": 1}, "r": 1}}',
            "'max_nodes': '2'",
        ),
        ("podman notes", "./j/7@submitted:1 c d\n./j/7@exit:2 3 1 5", "state='failed', reason=None, exit_code=3"),
        ("podman notes", "./j/7@exit:2 3 1", "its script on a is gone"),
        ("a pod's last words", "² 1 node", "reason='² 1 node', exit_code=1"),
        ("requirements", "-r ~nobody-here/a", "missing-file"),
        ("requirements", "-r " + "x" * 300, "missing-file"),
        ("podman cdi", "kind: 2026-99-99", "'gpus': '1'"),
        ("value", "1٣", r"\('1٣', False"),
        ("yaml", 'a: "\\U99999999"', "any.yaml:1: .* not valid YAML"),
        ("yaml", "a: 1\n---\nb: 2", "any.yaml:2: .* second document"),
        ("yaml", "a: &x 1\nb: &x 2", "any.yaml:2: .* on line 1 already"),
        ("yaml", "a: *.py", "any.yaml:1: .* not valid YAML"),
        ("project", "backend: file://.\nstackConfigDir: stacks", "name='a'"),
        ("project", 'name: p\nstackConfigDir: "\\0"', "Pulumi.yaml:2: .* as a folder"),
        ("include", 'include: ["\\0", ~nobody-here/a, ' + "x" * 300 + "]", "(There is no file.*){3}"),
        ("stack", "config: {gpuyard:clusters: {c: {site: ~nobody-here/a}}}", "no site profile"),
        ("ignore file", "[z-a]", "line=3, .*pattern that is not valid"),
        (".env", "".join(f"KEY{n}=${{KEY{n + 1}}}\n" for n in range(1200)) + "KEY1200=x", "c/j.sh"),
    ],
    ids=lambda value: value[:16],
)
def test_what_odd_input_gives(name, text, expected):
    try:
        result = repr(read(name, text))
    except GpuyardError as error:
        result = str(error)
    assert re.search(expected, result), result


def test_yaml_is_read_as_pyyaml_reads_it_with_or_without_libyaml(monkeypatch):
    def outcome(parser):
        monkeypatch.setattr(yaml_nodes, "_FAST_PARSER", parser)
        with suppress(InputError):
            return read_yaml(Path("a.yaml"))

    Path("a.yaml").write_text("x: [&a {k: a, l: a}, &b {k: b, m: b}]\ny: {<<: [*a, *b], l: own, '<<': text}")
    assert outcome(yaml.CSafeLoader).data == yaml.safe_load(Path("a.yaml").read_text())
    for rng in seeded("libyaml") * 5:
        Path("a.yaml").write_text(damaged(rng, YAML))
        fast, slow = outcome(yaml.CSafeLoader), outcome(yaml.SafeLoader)
        # libyaml takes a little more, such as a tab after a colon, as Pulumi does.
        assert slow is None or (fast.data, fast.origin) == (slow.data, slow.origin)


def test_both_ways_of_matching_an_ignore_pattern_agree(monkeypatch):
    for rng in seeded("ignore") * 10:
        pattern = "".join(rng.choices(["a", "b", "/", "*", "**", "**/", "?", "[^a]", "[a-b]"], k=rng.randint(1, 6)))
        paths = ["/".join(rng.choices(["a", "b", "ab", "ba", "aab"], k=rng.randint(1, 4))) for _ in range(10)]
        verdicts = []
        for most in (99, -1):
            monkeypatch.setattr(ignore, "_MOST_STARS", most)
            verdicts.append(list(map(ignore.IgnoreRules([pattern]).ignores, paths)))
        assert verdicts[0] == verdicts[1], pattern

"""What is too large is refused with its place, its cause and a fix, within a cap on memory and CPU time."""

import cProfile
import json
import os
import pstats
import re
import resource
import subprocess
import sys
from pathlib import Path

import pytest

from gpuyard.backends.kubernetes.checks import _MOST_POINTS
from gpuyard.interfaces.scheduler import scheduler_of
from gpuyard.offline import checked_plan, render_offline
from gpuyard.plan.data import MOST_FILES
from gpuyard.spec import ceilings
from gpuyard.spec.project import find_stack
from gpuyard.spec.text_file import read_text
from tests.support.fuzzing import cpu_cap
from tests.support.lab import REPOSITORY
from tests.support.large_stacks import write_large_stack

SLURM = "gpuyard:clusters: {c: {kind: slurm, ssh: local}}"


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def capped(*arguments, cpu_s=10):
    def cap():
        resource.setrlimit(resource.RLIMIT_CPU, (cpu_s, cpu_s))
        if sys.platform == "linux":
            resource.setrlimit(resource.RLIMIT_AS, (500 * 2**20,) * 2)

    command = [Path(sys.executable).with_name("gpuyard"), *arguments]
    done = subprocess.run(command, capture_output=True, text=True, preexec_fn=cap, timeout=300)
    assert done.returncode in (0, 1), done.stderr
    assert "Traceback" not in done.stderr
    return done


def laughs(first, step, levels=30):
    return "\n".join(
        [f"a0: &a0 {first}", *(f"a{n + 1}: &a{n + 1} {step.replace('*', f'*a{n}')}" for n in range(levels))]
    )


def doubling(line, count=80):
    return "".join(line.format(n=n, next=n + 1) + "\n" for n in range(count))


def huge(name):
    """It takes no room on the disk."""
    Path(name).parent.mkdir(exist_ok=True)
    with Path(name).open("w") as file:
        file.write("one\ntwo\n")
        file.truncate(2**33)


def test_the_command_refuses_every_kind_of_file_that_is_too_large_or_is_none():
    """In one run, since starting the command costs more than all of these."""
    texts = {
        "deep.yaml": ("a:\n b: " + "[" * 200_000, 2, "40 levels"),
        "indented.yaml": ("".join(" " * n + "a:\n" for n in range(2000)), 41, "40 levels"),
        "aliased-deep.yaml": (laughs("x", "[*]", 5000), 41, "40 levels"),
        "values.yaml": (laughs("x", "[*, *, *, *, *, *, *, *, *, *]"), 7, "500,000 values"),
        "merges.yaml": (laughs("{k: x}", "{l: {<<: [*, *]}, r: {<<: *}}"), 17, "500,000 values"),
        "long.yaml": (laughs("x" * 1_000_000, "[*, *, *, *, *, *, *, *, *, *]"), 3, "64,000,000 characters"),
        "itself.yaml": ("a: 1\nb: &b {<<: *b}", 2, "inside its own value"),
        "loop.yaml": ("jobs:\ninclude: loop.yaml", 2, "Includes loop"),
        "own.env": ("A=x\n" + doubling("A=$A$A"), 19, "1,000,000 characters"),
        "secret.env": ("KEY0=x\n" + doubling("KEY{next}=${{KEY{n}}}${{KEY{n}}}"), 20, "1,000,000 characters"),
    }
    for name, (text, _, _) in texts.items():
        Path(name).write_text(text)
    for n in range(30):
        Path(f"chain{n}.yaml").write_text(f"include: chain{n + 1}.yaml")
    large = ["big.yaml", "site.yaml", "big.env", "big.txt", "big.def", "box/.containerignore"]
    for name in large:
        huge(name)
    Path("box/Dockerfile").write_text("ARG A=x\n" + doubling("ARG A=$A$A") + "FROM $A\n")
    os.mkfifo("pipe")
    odd = ["/dev/zero", "pipe", "box"]
    includes = [*(name for name in texts if name.endswith("yaml")), "chain0.yaml", "big.yaml"]
    lines = [
        "config:",
        f"  gpuyard:include: {includes + odd}",
        "  gpuyard:clusters:",
        "    c: {kind: slurm, ssh: local}",
        *(f"    c{n}: {{site: {name}}}" for n, name in enumerate([*odd, "site.yaml"])),
        "  gpuyard:images:",
        *(f"    r{n}: {{from: 'a:1', requirements: {name}}}" for n, name in enumerate([*odd, "big.txt"])),
        *(f"    d{n}: {{definition: {name}}}" for n, name in enumerate([*odd, "big.def"])),
        "    box: {context: box}",
        "  gpuyard:jobs:",
        *(
            f"    j{n}: {{cluster: c, image: box, run: x, env_file: {name}}}"
            for n, name in enumerate([*odd, "big.env", "own.env", "secret.env"])
        ),
    ]
    Path("stack.yaml").write_text("\n".join(lines))
    expected = [(name, line, said) for name, (_, line, said) in texts.items()]
    expected += [("chain19.yaml", 1, "over 20 deep")]
    expected += [(name, 3, "passes 128 KB" if name == "big.env" else "passes 16 MB") for name in large]
    expected += [
        ("stack.yaml", n, name)
        for n, line in enumerate(lines, 1)
        for name in odd
        if re.search(rf"(site|ments|tion|file): {name}|include", line)
    ]
    found = json.loads(capped("check", "stack.yaml", "--json").stdout)["findings"]
    errors = [
        (each["file"], each["line"], each["message"]) for each in found if each["fix"] and each["severity"] == "error"
    ]
    assert [
        case for case in expected if not any(case[:2] == error[:2] and case[2] in error[2] for error in errors)
    ] == []
    assert len(errors) == len(expected), errors


def test_the_command_refuses_such_a_stack_file_or_script():
    os.mkfifo("pipe")
    huge("big.sh")
    assert re.search(r"/dev/zero:1: error .*device.*\n  fix: ", capped("check", "/dev/zero").stdout)
    said = capped("import", "/dev/zero", "pipe", ".", "big.sh").stderr
    assert re.findall(r"(\S+): error .*(device|pipe|folder|128 KB).*\n  fix: ", said) == [
        ("/dev/zero:1", "device"),
        ("pipe:1", "pipe"),
        (".:1", "folder"),
        ("big.sh:3", "128 KB"),
    ]


def test_a_file_of_look_alikes_gives_only_the_first():
    Path("pasted.yaml").write_text("a:\xa0b\n" * 1000, encoding="utf-8")
    assert [each.line for each in checked_plan(find_stack(file=Path("pasted.yaml"))).findings] == [*range(1, 201)]


def test_a_pipe_that_is_written_to_is_read():
    with subprocess.Popen(["sh", "-c", "echo one; sleep 0.2; echo two"], stdout=subprocess.PIPE) as writer:
        assert read_text(Path(f"/dev/fd/{writer.stdout.fileno()}")) == "one\ntwo\n"


def test_the_command_refuses_what_fans_out_too_far():
    axes = ", ".join(f"V{n}: [1, 2]" for n in range(1100))
    cases = {
        "cluster: s, array: 1002": "at most 1,001",
        "cluster: p, array: 10001": "at most 10,000",
        "cluster: k, array: 1001": "1000 is the most",
        "cluster: o, array: 10001": "at most 10,000",
        "cluster: o, array: 99999999999999, sweep: {A: [1, 2]}": "at most 10,000",
        f"cluster: s, sweep: {{{axes}}}": "Sweep fewer",
        f"cluster: s, array: '{'9' * 400}'": "too large",
        "cluster: k, nodes: 100001": "100000",
    }
    Path("stack.yaml").write_text(
        "config:\n  gpuyard:jobs:\n"
        + "".join(f"    j{n}: {{image: 'a:1', run: x, {keys}}}\n" for n, keys in enumerate(cases))
        + "  gpuyard:clusters:\n"
        + f"    many: {{kind: podman, hosts: {[f'h{n}' for n in range(ceilings.HOSTS + 1)]}}}\n"
        + "    s: {kind: slurm, ssh: local}\n    p: {kind: pbs, ssh: local}\n"
        + "    k: {kind: kubernetes}\n    o: {kind: podman, hosts: local}\n"
    )
    found = json.loads(capped("check", "stack.yaml", "--json").stdout)["findings"]
    assert [each["line"] for each in found] == [*range(3, 11), 12]
    for each, said in zip(found, [*cases.values(), "500 is the most"], strict=True):
        assert said in each["message"] + each["fix"]


def test_clusters_and_workloads_are_counted_before_any_is_planned(plan_of):
    def stack(clusters, jobs):
        names = [f"c{n}" for n in range(clusters)]
        lines = [
            f"gpuyard:clusters: {{{', '.join(f'{name}: {{kind: kubernetes}}' for name in names)}}}",
            "gpuyard:jobs:",
        ]
        lines += [f"  j0: &j {{image: 'a:1', run: x, cluster: {names}}}", *(f"  j{n}: *j" for n in range(1, jobs))]
        with cpu_cap(5):
            plan = plan_of("\n".join(lines))
        return [(each.rule, each.line) for each in plan.findings], plan.workloads

    assert stack(201, 1) == ([("too-large", 2)], [])
    assert stack(200, 101) == ([("config-size", 1), ("too-large", 104)], [])


def test_includes_count_together_and_a_diamond_is_read_once(plan_of, monkeypatch):
    for n in range(19):
        for side in "ab":
            Path(f"{side}{n}.yaml").write_text(f"include: [a{n + 1}.yaml, b{n + 1}.yaml]" if n < 18 else "")
    with cpu_cap(5):
        plan = plan_of("gpuyard:include: [a0.yaml, b0.yaml]")
    assert (plan.findings, len(plan.stack.included)) == ([], 38)
    for name, said in (("INCLUDED_FILES", "30 included files"), ("VALUES", "30 values")):
        monkeypatch.setattr(ceilings, name, 30)
        (found,) = plan_of("gpuyard:include: [a0.yaml, b0.yaml]").findings
        assert (found.rule, found.line, said in found.message) == ("too-large", 1, True)


def test_two_thousand_jobs_fit_the_cap(tmp_path):
    write_large_stack(tmp_path, 2000, chained=True)
    assert len(json.loads(capped("check", "stack.yaml", "--json", cpu_s=20).stdout)["workloads"]) == 2000


@pytest.mark.parametrize("anchors", [False, True])
def test_two_hundred_jobs_fit_a_fiftieth_of_each_ceiling(tmp_path, monkeypatch, anchors):
    for name in ("VALUES", "TEXT", "WORKLOADS"):
        monkeypatch.setattr(ceilings, name, getattr(ceilings, name) // 50)
    file = write_large_stack(tmp_path, 200, "podman", anchors=anchors)
    assert file.with_name("jobs.yaml").stat().st_size < ceilings.FILE_BYTES // 50
    assert len(checked_plan(find_stack(file=file)).jobs) == 200


@pytest.mark.parametrize("kind", ["slurm", "kubernetes", "podman"])
def test_no_function_is_called_more_than_in_proportion_to_the_jobs(tmp_path, kind):
    def calls(jobs):
        file = write_large_stack(tmp_path, jobs, kind, chained=True)
        with cProfile.Profile() as profile:
            plan = checked_plan(find_stack(file=file))
            assert kind != "slurm" or render_offline(plan)
        return {function: counts[1] for function, counts in pstats.Stats(profile).stats.items()}

    calls(1)
    few, many = calls(12), calls(48)
    assert [function for function, count in many.items() if count > 5 * few.get(function, 0) + 300] == []


def test_a_slip_among_thousands_of_names_gets_a_short_fix(plan_of):
    jobs = [f"  job-{n}-fit: {{image: /a.sif, run: x}}" for n in range(150)]
    slips = "  last: {image: /a.sif, run: x, after: [xob-77-fit, job-77-fix, zzz]}"
    fixes = [each.fix for each in plan_of("\n".join([SLURM, "gpuyard:jobs:", *jobs, slips])).findings]
    assert fixes[:2] == ["Did you mean `job-77-fit`?"] * 2
    assert fixes[2].endswith(" and 51 more.")


def test_the_manual_has_the_numbers_of_the_code():
    section = (REPOSITORY / "docs/limits.md").read_text().partition("## Sizes")[2].partition("\n## ")[0]
    cells = re.findall(r"(?m)^\|[^|]+\| ([\d,]+)( MB| KB)? \|", section)
    stated = [int(digits.replace(",", "")) * {" MB": 2**20, " KB": 2**10, "": 1}[unit] for digits, unit in cells]
    own = [value for name, value in vars(ceilings).items() if name.isupper()]
    assert stated == [
        *own,
        scheduler_of("slurm").most_points,
        scheduler_of("pbs").most_points,
        _MOST_POINTS,
        MOST_FILES,
    ]

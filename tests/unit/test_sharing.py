"""A workload written once: `gpuyard:include`, and a list of clusters."""

import json
from pathlib import Path

import pulumi
import pytest

from gpuyard.findings import InputError
from gpuyard.offline import render_offline
from gpuyard.policy import sites

TEAM = """clusters:
  hpc: {site: twcc, account: team}
jobs:
  train:
    image: /a.sif
    run: train
    gpus: 1
    time: 1h
    env: {A: "1", B: "2"}
    modules: [one, two]
    cluster:
      - hpc
"""


@pytest.fixture
def including(plan_of):
    def plan(own="", team=TEAM, **files):
        for name, text in (files | {"team": team}).items():
            Path(f"{name}.yaml").write_text(text)
        return plan_of(f"gpuyard:include: [team.yaml]\n{own}")

    return plan


def places(plan):
    return [(finding.rule, finding.file, finding.line) for finding in plan.findings]


def test_mappings_are_merged_and_other_values_replaced(including):
    plan = including(
        "gpuyard:clusters: {hpc: {account: mine}}\ngpuyard:jobs: {train: {gpus: 2, env: {B: x}, modules: [3]}}"
    )
    (job,) = plan.jobs
    assert (plan.findings, job.request.account, job.request.cpus) == ([], "mine", 8)
    assert (job.spec.env, job.spec.modules, job.spec.run) == ({"A": "1", "B": "x"}, ("3",), "train")


@pytest.mark.parametrize("own", ['gpuyard:jobs: ""', "gpuyard:jobs:", "gpuyard:jobs: {train: }"])
def test_an_empty_section_hides_nothing(including, own):
    assert [job.name for job in including(own).jobs] == ["train"]


def test_a_file_can_look_like_a_stack_file(including):
    plan = including(team="config:\n  gpuyard:clusters:\n    hpc:\n      kind: slrum\n")
    assert places(plan) == [("invalid-value", "team.yaml", 4)]


def test_later_files_win_and_one_that_is_included_twice_is_read_once(including):
    plan = including(
        team="include: [left.yaml, right.yaml]\n",
        base=TEAM,
        left="include: base.yaml\njobs: {train: {gpus: 2, time: 2h}}",
        right="include: base.yaml\njobs: {train: {time: 3h}}",
    )
    assert (plan.findings, plan.jobs[0].request.gpus, plan.jobs[0].request.time_s) == ([], 2, 3 * 3600)


@pytest.mark.parametrize(
    ("own", "team", "place"),
    [
        ("", TEAM + "    cpus: 5\n", ("cpus-per-gpu", "team.yaml", 13)),
        ("gpuyard:jobs: {train: {gpus: 1}}", TEAM + "    cpus: 5\n", ("cpus-per-gpu", "team.yaml", 13)),
        ("gpuyard:jobs: {train: {cpus: 5}}", TEAM + "    cpus: 4\n", ("cpus-per-gpu", "stack.yaml", 3)),
        ("gpuyard:jobs: {train: {cluster: hcp}}", TEAM, ("unknown-cluster", "stack.yaml", 3)),
        ("", TEAM + "    partition: x\n", ("unknown-key", "team.yaml", 13)),
        ("", TEAM + "    gpus: 2\n", ("duplicate-key", "team.yaml", 13)),
        ("", TEAM + "gpuyard:jobs: {}\n", ("duplicate-key", "team.yaml", 13)),
        ("", TEAM + "owner: ann\n", ("unknown-key", "team.yaml", 13)),
        ("", TEAM + "secrets: {A: b}\n", ("unknown-key", "team.yaml", 13)),
        ("", TEAM + "include: nowhere.yaml\n", ("missing-file", "team.yaml", 13)),
        ("", TEAM + "include: ~nobody-at-all/a.yaml\n", ("missing-file", "team.yaml", 13)),
        ("", TEAM + "include: {a: b}\n", ("missing-file", "team.yaml", 13)),
        ("", TEAM + "include: ./team.yaml\n", ("invalid-value", "team.yaml", 13)),
        ("", "config: {}\njobs: {}\n", ("unknown-key", "team.yaml", 2)),
        ("", "jobs:\n\ttrain: {}\n", ("syntax", "team.yaml", 2)),
        ("", "- train\n", ("invalid-value", "team.yaml", 1)),
        ("", "\njobs: [train]\n", ("invalid-value", "team.yaml", 2)),
    ],
)
def test_a_fault_is_where_it_was_written(including, own, team, place):
    assert places(including(own, team)) == [place]


def test_a_loop_is_spelled_out(including):
    (finding,) = including(team="include: other.yaml\n", other="include: team.yaml\n").findings
    assert "team.yaml -> other.yaml -> team.yaml" in finding.message


def test_two_owners_of_one_include_have_their_own_names(including):
    team = """
clusters: {kube: {kind: kubernetes, domain: x.org}, office: {kind: podman, hosts: h}}
notebooks: {lab: {cluster: [kube, office], image: "python:3"}}
"""
    for owner, other in (("anna", "boris"), ("boris", "anna")):
        files = render_offline(including(f"gpuyard:owner: {owner}", team))
        assert f"host: {owner}-lab.x.org" in files["kube/lab.yaml"]
        assert f"{owner}-lab-0" in files["office/lab.sh"]
        assert other not in str(files)


def test_the_pack_finds_an_included_cluster_and_stops_without_its_file(including, monkeypatch):
    including()
    monkeypatch.setattr(pulumi.runtime, "get_config", {"gpuyard:include": json.dumps(["team.yaml"])}.get)
    sites._declared.cache_clear()
    assert [site.cluster.per_gpu.cpus for site in sites.of_a_script("hpc")] == [4]
    Path("team.yaml").unlink()
    sites._declared.cache_clear()
    with pytest.raises(InputError, match=r"no file `team\.yaml`"):
        sites.of_a_script("hpc")


@pytest.fixture
def on_two(plan_of):
    def plan(*jobs):
        clusters = (
            "a: {site: twcc, account: x}, b: {kind: pbs, ssh: h, per_gpu: {cpus: 2}, volumes: {data: {path: /d}}}"
        )
        lines = [f"  job{n}: {{image: /a.sif, run: x, gpus: 1, time: 1h, {keys}}}" for n, keys in enumerate(jobs)]
        return plan_of("\n".join([f"gpuyard:clusters: {{{clusters}}}", "gpuyard:jobs:", *lines]))

    return plan


def test_each_cluster_fills_in_its_own_values_and_the_first_script_stays(on_two):
    before, plan = render_offline(on_two("cluster: a")), on_two("cluster: [a, b, a]")
    assert [(job.cluster.name, job.request.cpus) for job in plan.jobs] == [("a", 4), ("b", 2)]
    files = render_offline(plan)
    assert (files["a/job0.sh"], "#PBS" in files["b/job0.sh"]) == (before["a/job0.sh"], True)


@pytest.mark.parametrize(
    ("jobs", "said"),
    [
        (["cluster: [a, b], cpus: 4"], "job `job0` on `b` asks for 4 CPUs"),
        (["cluster: [a, b], mounts: 'data:/data'"], "job `job0` on `a`: there is no volume `data`"),
        (["cluster: [a, c]"], "there is no cluster `c`"),
        (["cluster: []"], "needs a cluster"),
        (["cluster: a", "cluster: [a, b], after: job0"], "job `job1` on `b`: `job0` is on another cluster"),
    ],
)
def test_a_fault_names_the_cluster(on_two, jobs, said):
    (finding,) = on_two(*jobs).findings
    assert said in finding.message

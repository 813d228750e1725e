"""The built-in profiles: what they fill in, what they render, and what they charge."""

import json
import re
from dataclasses import replace
from functools import cache

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gpuyard import rules, sites
from gpuyard.cli.sites import sites as show_sites
from gpuyard.findings import Origin
from gpuyard.offline import render_offline
from gpuyard.plan.model import Request
from gpuyard.plan.requests import complete
from gpuyard.rules.cost import cost_of

SITES = [
    "aniti",
    "endeavour",
    "gadi",
    "jean-zay",
    "lumi",
    "metacentrum",
    "narval",
    "nautilus",
    "perlmutter",
    "polaris",
    "twcc",
]
ADVICE = ("whole-nodes", "missing-memory")
BUNDLE = "kind: slurm, ssh: h, charging: {unit: RGU-hours, per_gpu_hour: 1, cpus: 3, memory: 4GB}"


@cache
def profile(name):
    return sites.read_cluster("c", {"site": name}, Origin(), None).spec


def at(site):
    return f"site: {site}, account: project_1"


def test_sites_lists_them_and_shows_each_with_its_sources(capsys):
    show_sites(as_json=True)
    assert [site["name"] for site in json.loads(capsys.readouterr().out)["sites"]] == SITES
    for name in SITES:
        show_sites(name)
        shown = capsys.readouterr().out
        assert all(text in shown for text in (profile(name).sources[0], *profile(name).queues))


@pytest.mark.parametrize(
    ("cluster", "keys", "amount", "unit"),
    [
        (at("gadi"), "queue: gpuvolta, gpus: 1, cpus: 12, memory: 90GB, time: 5h", 180, "SU"),
        (at("gadi"), "queue: gpuvolta, gpus: 1, cpus: 12, memory: 380GB, time: 5h", 716.23, "SU"),
        (at("gadi"), "cpus: 4, memory: 16GB, time: 5h", 40, "SU"),
        (at("gadi"), "cpus: 8, memory: 16GB, time: 5h", 80, "SU"),
        (at("gadi"), "cpus: 8, memory: 128GB, time: 5h", 320, "SU"),
        (at("gadi"), "cpus: 8, memory: 192GB, time: 5h", 480, "SU"),
        (at("gadi"), "queue: express, cpus: 8, memory: 16GB, time: 5h", 240, "SU"),
        (at("lumi"), "queue: standard-g, nodes: 4, gpus: 1, time: 24h", 384, "GPU-hours"),
        (at("lumi"), "gpus: 2, time: 24h", 24, "GPU-hours"),
        (at("lumi"), "gpus: 1, memory: 128GB, time: 24h", 24, "GPU-hours"),
        (at("perlmutter"), "nodes: 3, gpus: 4, time: 35m", 1.75, "node-hours"),
        (at("perlmutter"), "gpus: 2, time: 10h", 5, "node-hours"),
        (at("twcc"), "nodes: 3, gpus: 6, time: 1h", 1044, "NTD"),
        (at("jean-zay"), "gpus: 1, cpus: 20, time: 1h", 2, "GPU-hours"),
        (at("jean-zay"), "queue: gpu_p13, gpus: 5, time: 1h", 8, "GPU-hours"),
        (BUNDLE, "gpus: 2, cpus: 3, memory: 4GB, time: 1h", 2, "RGU-hours"),
        (BUNDLE, "gpus: 1, cpus: 5, memory: 5GB, time: 1h", 1.67, "RGU-hours"),
        (BUNDLE, "gpus: 1, cpus: 2, memory: 6GB, time: 1h", 1.5, "RGU-hours"),
        # Those above are the sites' own examples. These follow from their formulas.
        (at("jean-zay"), "nodes: 2, gpus: 3, time: 1h", 8, "GPU-hours"),
        (at("perlmutter"), "queue: preempt, gpus: 4, time: 1h", 0.5, "node-hours"),
        (at("perlmutter"), "nodes: 127, gpus: 4, time: 1h", 127, "node-hours"),
        (at("perlmutter"), "nodes: 128, gpus: 4, time: 1h", 64, "node-hours"),
        (at("narval"), "gpus: 1, cpus: 24, time: 1h", 8, "RGU-hours"),
        (at("polaris"), "nodes: 2, gpus: 1, time: 30m", 1, "node-hours"),
        (at("lumi"), "gpus: 1, time: 1h, directives: {exclusive: true}", 4, "GPU-hours"),
        (at("lumi"), "gpus: 1, time: 1h, array: 2, sweep: {A: [x, y, z]}, requeue: 1", 6, "GPU-hours"),
    ],
)
def test_cost(one_job, cluster, keys, amount, unit):
    cost = cost_of(one_job(keys, cluster).jobs[0])
    assert (cost.amount, cost.unit) == (amount, unit)


@pytest.mark.parametrize(
    ("site", "keys", "present", "absent"),
    [
        ("gadi", "nodes: 2, gpus: 4, scratch: 10GB", ["-P project_1", "-q gpuvolta", "-l ncpus=96", "-l ngpus=8", "-l mem=764gb", "-l jobfs=20gb"], ["select="]),
        ("perlmutter", "gpus: 2, launch: per-gpu", ["--qos=shared", "--cpus-per-task=32", "--gpus-per-node=2", "--constraint=gpu\n"], ["--partition", "--mem=", "--gres"]),
        ("perlmutter", "gpus: 4, gpu_memory: 80GB", ["--qos=regular\n", '--constraint="gpu&hbm80g"'], []),
        ("lumi", "gpus: 8", ["--partition=small-g", "--cpus-per-task=56", "--mem=0", "gpu_flag=rocm "], ["gpu_flag=nv"]),
        ("lumi", "nodes: 5, gpus: 8", ["--partition=standard-g"], []),
        ("jean-zay", "gpus: 2", ["--account=project_1@v100", "--qos=qos_gpu-t3", "--cpus-per-task=20", "--hint=nomultithread"], ["--mem="]),
        ("jean-zay", "gpus: 'H100:1'", ["--account=project_1@h100", "--constraint=h100", "--gres=gpu:1", "load arch/h100 singularity"], ["--partition"]),
        ("narval", "gpus: 2", ["--gpus-per-node=a100:2", "--cpus-per-task=24", "--mem=248G", '"${SLURM_TMPDIR:?}"'], ["--partition", "--gres"]),
        ("narval", "gpus: 'a100_2g.10gb:1', memory: 16GB", ["--gpus-per-node=a100_2g.10gb:1"], []),
        ("polaris", "nodes: 10, gpus: 4", ["select=10:ncpus=64:ngpus=4:system=polaris", "-l filesystems=home:eagle", "-l place=scatter", "module use /soft"], ["mem="]),
    ],
)  # fmt: skip
def test_a_script_has_what_its_site_wants(one_job, site, keys, present, absent):
    image = "'example.org/trainer:1'" if site == "perlmutter" else "/a.sif"
    plan = one_job(f"image: {image}, time: 1h, {keys}", at(site))
    (script,) = render_offline(plan).values()
    assert (plan.findings, [t for t in present if t not in script], [t for t in absent if t in script]) == ([], [], [])


@settings(derandomize=True, database=None, max_examples=600, deadline=None)
@given(
    st.sampled_from(SITES), st.integers(0, 8), st.integers(1, 30), st.none() | st.integers(300, 200 * 3600), st.data()
)
def test_whatever_the_plan_fills_in_passes_the_rules(site, gpus, nodes, time_s, data):
    cluster = profile(site)
    asked = Request("job", nodes, gpus, time_s=time_s, account="project_1")
    asked = replace(asked, queue=data.draw(st.sampled_from([None, *cluster.queues])))

    def errors(request):
        return [found for found in rules.check_request(complete(request, cluster), cluster) if found.rule not in ADVICE]

    written = {"gpus", "nodes", "time" if time_s else ""}
    if not any(found.key in written for found in errors(asked)):
        assert errors(asked) == []
    elif asked.queue is None:
        automatic = [name for name, queue in cluster.queues.items() if queue.automatic]
        assert [name for name in automatic if not errors(replace(asked, queue=name))] == []


@pytest.mark.parametrize("site", SITES)
def test_each_mark_of_a_second_hand_fact_names_a_key(site):
    def keys(value, above=""):
        for key, inner in value.items() if isinstance(value, dict) else ():
            yield f"{above}{key}"
            yield from keys(inner, f"{above}{key}.")

    known = list(keys(profile(site).model_dump()))
    for mark in profile(site).unconfirmed:
        assert any(re.fullmatch(mark.lstrip("!").replace("*", ".*"), key) for key in known), mark

"""Every parser of ours, as a function of one text, with good input for it. Files go to the current folder."""

import json
from contextlib import suppress
from pathlib import Path

import yaml

from gpuyard import sites
from gpuyard.backends.batch import discovery as login_node
from gpuyard.backends.batch import run_state
from gpuyard.backends.hosts import discovery as podman
from gpuyard.backends.hosts import run_state as podman_run_state
from gpuyard.backends.hosts.cdi import devices_in
from gpuyard.backends.kubernetes import discovery as kubernetes
from gpuyard.backends.kubernetes.quantities import parse_quantity
from gpuyard.backends.kubernetes.run_state import Point
from gpuyard.discovery.answers import Answer
from gpuyard.discovery.draft import ProfileDraft
from gpuyard.execution.notes import read_notes
from gpuyard.findings import Origin, errors_in
from gpuyard.importer.draft import Choices
from gpuyard.importer.stack import import_scripts
from gpuyard.interfaces.scheduler import scheduler_of
from gpuyard.offline import checked_plan, render_offline
from gpuyard.remote.host import Host
from gpuyard.rules.cost import cost_of
from gpuyard.schedulers.pbs import discovery as pbs
from gpuyard.schedulers.slurm import discovery as slurm
from gpuyard.spec import scalars, units
from gpuyard.spec.base import BadValueError
from gpuyard.spec.images import Reference
from gpuyard.spec.project import Project, find_stack
from gpuyard.spec.yaml_file import read_yaml
from tests.support.lab import REPOSITORY

_UNIT = REPOSITORY / "tests/unit"
_PARTITION, _NODE = (_UNIT / "recorded/slurm-lab.txt").read_text().splitlines()
_PBS_SITE = {
    row["case"]: row["stdout"] for row in map(json.loads, (_UNIT / "recorded/pbs-site.jsonl").read_text().splitlines())
}
_QSTAT = [
    row["stdout"]
    for row in map(json.loads, (REPOSITORY / "tests/pbs/recordings.jsonl").read_text().splitlines())
    if '"Exit_status"' in row.get("stdout", "")
]
_SCRIPTS = [case["script"] for case in yaml.safe_load((_UNIT / "imported_scripts.yaml").read_text()).values()]

YAML = """\
%YAML 1.1
---
a: &a {b: [1, 2.5, "t\\u00e9", 'it''s'], ? c : ~}  # note
d:
  <<: [*a, {e: !!str 1}]
  f: |-
    text
  g: >
    folded
  h:
  - - 2026-01-02
  - &k k: *k
"""
STACK = """\
config:
  gpuyard:owner: ann
  gpuyard:include: [shared.yaml]
  gpuyard:registries: {r: {url: registry.invalid/r, username: u, password_secret: P}}
  gpuyard:images:
    box: {from: "nvcr.io/nvidia/pytorch:24.07-py3", pip: [a], requirements: base.txt, build_env: {A: b}, cuda: "12.4"}
  gpuyard:clusters:
    s:
      kind: slurm
      ssh: me@login.invalid:22
      dir: ~/yard
      driver: "550.54"
      budget: 1000
      gpus_per_user: 16
      charging: {unit: SU, per_gpu_hour: 2, cpus: 4, memory: 9GB, discount: {from_nodes: 2, factor: 0.5}}
      per_gpu: {cpus: 4, memory: 90GB, rule: charged}
      volumes: {data: {path: /data}}
      unconfirmed: [queues.*]
      queues: {q: {max_time: 4h, max_jobs: 20, memory_per_cpu: 4GB, node: {gpus: 8, cpus: 32, gpu_model: A100}}}
    p: {kind: pbs, ssh: login.invalid, scratch: {resource: jobfs}, pbs: {gpu_model: gpu_type}}
    k: {kind: kubernetes, registry: r, domain: a.invalid, quota: {gpus: 8, memory: 1TB}, ingress: {tls: true}}
    o: {kind: podman, hosts: [a.invalid, {ssh: b.invalid, gpus: 2, port: 22}]}
  gpuyard:notebooks: {lab: {cluster: [s, k, o], image: box, gpus: 1, idle_timeout: 1h, storage: 5GB}}
  gpuyard:services: {web: {cluster: [k, o], image: "nginx:1", args: [a], replicas: 2, port: 80, ready: /up}}
  gpuyard:jobs:
    first: {cluster: [s, p, k, o], image: box, gpus: 2, nodes: 2, cpus: 4, memory: 8GB, time: 1h, run: sleep 1,
            code: src, env: {A: "${B}", B: b}, env_file: base.env, mounts: ["/a:/b:ro"], secrets: [T]}
    again: {cluster: s, image: /a.sif, run: x, gpus: 1, launch: per-gpu, requeue: 2, queue: q}
    next: {cluster: [s, p], image: /a.sif, gpus: "A100:1", time: "1:00:00", args: [a], after: first, array: 2,
           sweep: {LR: [1, 2]}, mail: a@b, scratch: 1GB, gpu_memory: 16GB, venv: {requirements: base.txt},
           directives: {constraint: ib}, waive: {moving-tag: because}, output: /out, setup: a}
"""
_BESIDE = {"shared.yaml": "jobs:\n", "base.txt": "a\n", "base.env": "C=d\n", "src/a.py": "", "Dockerfile": "FROM a:1\n"}


def _saved(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(text.encode(errors="replace"))
    return Path(name).resolve()


def check_and_render(text):
    for name, content in _BESIDE.items():
        if not Path(name).exists():
            _saved(name, content)
    plan = checked_plan(find_stack(file=_saved("stack.yaml", text)))
    assert all(finding.file and finding.message and finding.fix for finding in plan.findings)
    json.dumps([cost.amount for cost in map(cost_of, plan.workloads) if cost], allow_nan=False)
    return errors_in(plan.findings) or render_offline(plan)


def _named_by_a_stack(name, cluster="", image="from: 'a:1'", job="", more=""):
    def read(text):
        _saved(name, text)
        return check_and_render(f"""config:
  gpuyard:clusters: {{c: {{ssh: local, account: a, {cluster or "kind: slurm"}}}}}
  gpuyard:images: {{box: {{{image}}}}}
  gpuyard:jobs: {{j: {{image: box, run: x, gpus: 1, time: 1h, {job}}}}}
  {more}""")

    return read


def _values(text):
    for parse in (units.parse_memory, units.parse_duration, units.parse_cpus, units.parse_gpus):
        with suppress(BadValueError):
            parse(text)
    return scalars.plain_value(text), scalars.changed_by_pulumi(text), Reference.parse(text)


def _quantity(text):
    try:
        return parse_quantity(text)
    except ValueError as error:
        if "not a Kubernetes quantity" not in str(error):
            raise


def _address(text):
    cluster = sites.read_cluster("c", {"kind": "slurm", "ssh": text, "jump": text}, Origin(), Path())
    return Host.of(dict(cluster.spec))


def _project(text):
    _saved("project/stacks/Pulumi.a.yaml", "")
    return Project.around(_saved("project/Pulumi.yaml", text).parent).stack("a")


def _ignore_file(text):
    _saved(f"box/{'a' * 60}", "")
    return _named_by_a_stack("box/.containerignore", image="context: box, dockerfile: Dockerfile")(text)


def _sightings(kind):
    return lambda text: [*scheduler_of(kind).read_live(text), *scheduler_of(kind).read_history(text)]


def _batch_notes(text):
    return [(notes.number, run_state.decide("j", notes, [])) for _, notes in read_notes(text, ["j"]).values()]


def _podman_notes(text):
    nodes = [
        podman_run_state.NodeNotes(host, notes, False) for _, notes in read_notes(text, ["j"]).values() for host in "ab"
    ]
    return nodes and podman_run_state.decide("j", nodes[:2], True)


def _last_words(text):
    ended = {"state": {"terminated": {"exitCode": 1, "message": text[:4096]}}}
    pod = {"metadata": {}, "spec": {}, "status": {"phase": "Failed", "containerStatuses": [ended]}}
    job = {"metadata": {}, "spec": {}, "status": {"conditions": [{"type": "Failed", "status": "True"}]}}
    return Point(job, [pod]).verdict({})


def _discovery(module, key, good):
    def read(text):
        answers = dict.fromkeys([*login_node.QUESTIONS, *module.QUESTIONS], Answer(status=1))
        answers |= {name: Answer(said) for name, said in (good | {key: text}).items()}
        module.read({"host": answers} if module is podman else answers, draft := ProfileDraft({"kind": _NAMES[module]}))
        profile = draft.text()
        # YAML's keys end at 1,024 characters, and no scheduler has such names.
        return yaml.load(profile, yaml.BaseLoader) if len(profile) < 5000 else profile

    return read, [good[key]]


def _node_labels(text):
    labels = dict(line.partition("=")[::2] for line in text.splitlines())
    node = {"metadata": {"name": "n", "labels": labels}, "status": {"allocatable": {"nvidia.com/gpu": "1"}}}
    kubernetes.read(dict.fromkeys((*kubernetes._OWN, *kubernetes._SHARED)) | {"nodes": [node]}, draft := ProfileDraft())
    return draft.text()


_ANSWERS = {
    slurm: {
        "partitions": _PARTITION.replace("QoS=N/A", "QoS=q"),
        "nodes": _NODE.replace("gpu:v100:8", "gpu:v100:8(S:0,1),gpu:a100_1g.5gb:7"),
        "config": "DefMemPerCPU    = 4096\nJobDefaults = DefCpuPerGPU=4\n",
        "qos": "q|1-00:00:00|node=2,gres/gpu=4|gres/gpu=8|20\n",
    },
    pbs: {"queues": _PBS_SITE["queues"], "server": _PBS_SITE["server"], "nodes": _PBS_SITE["nodes-busy"]},
    podman: {
        "gpus": "NVIDIA A100-SXM4-40GB MIG 1g.5gb, 40960, 550.54.15\n",
        "memory_kib": "1048576",
        "cdi": "\x1fkind: nvidia.com/gpu\ndevices: [{name: '0'}, {name: all}]\n",
    },
}
_NAMES = {slurm: "slurm", pbs: "pbs", podman: "podman"}
_NOTES = "./j/7@submitted:1000 a b\n./j/7@started:1001 n1\n./j/7@failure:1002 3 1 n2\n./j/7@exit:1003 3 1{}\n"

PARSERS = {
    "yaml": (lambda text: read_yaml(_saved("any.yaml", text), lambda _: True), [YAML]),
    "stack": (check_and_render, [STACK]),
    "project": (_project, ["name: p\nstackConfigDir: stacks\nbackend: {url: 'file://.'}\n"]),
    "include": (
        _named_by_a_stack("more.yaml", more="gpuyard:include: more.yaml"),
        ["include: [shared.yaml]\njobs: {j: {args: ~, mounts: ['/a:/b']}}\ngpuyard:images: {box: {pip: [a]}}\n"],
    ),
    "profile": (
        _named_by_a_stack("site.yaml", cluster="site: site.yaml"),
        [sites.built_in()[name].read_text() for name in ("twcc", "gadi", "jean-zay", "perlmutter", "polaris")],
    ),
    "value": (
        _values,
        ["1.5 GiB", "1d 12h30m", "1-12:00:00", "500m", "A100 80GB : 8", "-0.25e3", "2026-01-02 3:04:05Z"],
    ),
    "reference": (_values, [f"docker://a.invalid:5000/b__c/d-e.f:1.0@sha256:{'0' * 64}"]),
    "ssh address": (_address, ["DOMAIN\\me@corp@login.invalid:22", "me@[::1]:2222"]),
    ".env": (
        _named_by_a_stack("own.env", job="env_file: own.env"),
        ["export A=~/a # é\nA=$A:${B}\nB='$x'\nC=\"two\\n\\$ $A\"\nAPI_TOKEN=$B$B\nURL=x://u:p@h/\n"],
    ),
    "ignore file": (_ignore_file, ["# c\n**/*.py[co]\n!a/**/[^x-z]?\\*\n/a*a*/**\n"]),
    "Dockerfile": (
        _named_by_a_stack("box/Dockerfile", image="context: box"),
        ['ARG V=1 W="$V"\nARG V=$V$V\nFROM --platform=x a:${W:-2} AS b\nRUN <<E \\\n cat\nFROM c\nE\n# x\nFROM b\n'],
    ),
    "definition": (
        _named_by_a_stack("box.def", image="definition: box.def"),
        ['Bootstrap: docker\nFrom: a:1\n\n%files\n  base.txt /x\n  "src/*.py"\n\n%post\n  true\n'],
    ),
    "requirements": (
        _named_by_a_stack("own.txt", image="from: 'a:1', requirements: own.txt", job="venv: {requirements: own.txt}"),
        ["-r base.txt\n--constraint=own.txt\n-r https://a.invalid/b\ntorch==2\n"],
    ),
    "script": (lambda text: import_scripts([_saved("job.sh", text)], Choices(), Path.cwd()), _SCRIPTS),
    "squeue and sacct": (_sightings("slurm"), ["7|PENDING|Priority|tag\n7_1|FAILED|2:0\n8|CANCELLED by 1|0:0\n"]),
    "qstat": (_sightings("pbs"), [text for text in _QSTAT if len(text) < 4000]),
    "batch notes": (_batch_notes, [_NOTES.format("")]),
    "podman notes": (_podman_notes, [_NOTES.format(why) + "./j/7@ended:1004 3\n" for why in (" 55", " 55 silent b")]),
    "podman host": (lambda text: list(devices_in(text)), [_ANSWERS[podman]["cdi"][1:]]),
    "a pod's last words": (_last_words, ["3 1 node"]),
    "quantity": (_quantity, ["1.5Gi", "-.5e+10", "100m"]),
    "node labels": (
        _node_labels,
        ["nvidia.com/gpu.product=A100-MIG-1g.5gb\nnvidia.com/gpu.memory=40\nnvidia.com/cuda.driver.major=550\n"],
    ),
    **{f"{_NAMES[module]} {key}": _discovery(module, key, good) for module, good in _ANSWERS.items() for key in good},
}
STRUCTURED = ("stack", "project", "include", "profile", "pbs queues", "pbs server", "pbs nodes")
"""Those whose input is also damaged value by value."""

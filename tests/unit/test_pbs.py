"""The PBS back end against recordings of OpenPBS 23.06, and the replay's qsub against the same."""

import json
import shlex
import subprocess

import pytest

from gpuyard.backends.batch import script
from gpuyard.execution.needs import Artifacts
from gpuyard.execution.run import QueueEntry
from gpuyard.schedulers.pbs.scheduler import Pbs
from tests.pbs import options, qsub
from tests.pbs.recordings import CASES, RecordedError

META = "site: metacentrum"
PLAIN = "kind: pbs, ssh: h"
TOTALS = (
    "kind: pbs, ssh: h, pbs: {dialect: totals, account_option: P}, scratch: {resource: jobfs, variable: PBS_JOBFS}, "
    "queues: {gpuvolta: {node: {gpus: 4, cpus: 48}}}"
)
TAG = "gpuyard-0123456789ab-ba9876543210"


def printed(case, stream="stdout"):
    return CASES[case][stream].encode("utf-8", "surrogateescape")


def read(case, *swaps):
    text = printed(case).decode(errors="replace")
    for old, new in swaps:
        assert old in text
        text = text.replace(old, new)
    return Pbs().read_live(text)


# What qstat says


@pytest.mark.parametrize(
    ("case", "number", "state", "reason", "exit_code"),
    [
        ("stat-running", "0", "running", None, None),
        ("stat-exiting", "163", "running", None, None),
        ("stat-queued", "5", "queued", "Not Running: Insufficient amount of resource: ngpus (R: 2 A: 1 T: 4)", None),
        (
            "stat-never-gpu-cap",
            "8",
            "queued",
            "Can Never Run: Insufficient amount of resource: gpu_cap (cuda60 != compute_60,compute_70,compute_75,sm_75,compute_80,compute_86,sm_86)",
            None,
        ),
        ("stat-held-dependency", "6", "queued", "waiting for the job that it comes after", None),
        ("stat-held-user", "7", "queued", "held", None),
        ("stat-held-failed-to-start", "147", "queued", "job held, too many failed attempts to run", None),
        ("stat-finished-ok", "1", "succeeded", None, 0),
        ("stat-finished-ok-release", "1", "succeeded", None, 0),
        ("stat-multi-node", "149", "succeeded", None, 0),
        ("stat-stageout-failed", "136", "succeeded", "its log could not be delivered", 0),
        ("stat-failed", "2", "failed", None, 3),
        ("stat-walltime-killed", "3", "failed", "it reached its time limit", None),
        ("stat-deleted-running", "0", "cancelled", None, None),
        ("stat-deleted-queued", "5", "cancelled", None, None),
        ("stat-dependency-failed", "6", "cancelled", "it never ran: the job that it comes after did not succeed", None),
        # It has an Exit_status already.
        ("stat-array-parent", "16[]", "running", None, None),
        ("stat-array-ok", "17[]", "succeeded", None, 0),
        ("stat-array-one-failed", "18[]", "failed", None, 1),
        ("stat-array-deleted", "16[]", "cancelled", None, None),
        ("stat-subjob-failed", "18[2]", "failed", None, 3),
        ("json-numbers", "238", "queued", "held", None),
    ],
)
def test_each_recorded_state(case, number, state, reason, exit_code):
    assert read(case) == [QueueEntry(f"{number}.pbs-server", state, reason, exit_code)]


@pytest.mark.parametrize(
    ("letter", "state", "reason"),
    [
        ("W", "queued", "waiting for its start time"),
        ("S", "running", "suspended"),
        ("Z", "unknown", "its PBS state is `Z`"),
    ],
)
def test_states_with_no_recording_in_json(letter, state, reason):
    assert read("stat-held-user", ('"H"', f'"{letter}"')) == [QueueEntry("7.pbs-server", state, reason)]


def test_a_limit_other_than_time_is_named():
    (seen,) = read("stat-walltime-killed", ("-29", "-27"), ("resource walltime", "resource mem"))
    assert (seen.state, seen.reason) == ("failed", "exceeded resource mem")


@pytest.mark.parametrize("case", ["json-numbers-release-invalid", "json-bytes-not-utf8"])
def test_an_answer_that_is_not_json(case):
    with pytest.raises((json.JSONDecodeError, UnicodeDecodeError)):
        json.loads(printed(case))
    assert [(seen.state, seen.reason) for seen in read(case)] == [("queued", "held")]


@pytest.mark.parametrize("case", ["stat-several-one-unknown-E", "stat-several-one-unknown-release"])
def test_several_jobs_from_either_client(case):
    assert [(seen.id, seen.state) for seen in read(case)] == [
        ("328.pbs-server", "queued"),
        ("329.pbs-server", "cancelled"),
    ]


def test_the_subjobs_of_an_array():
    states = {seen.id.partition(".")[0]: seen.state for seen in read("stat-array-subjobs")}
    assert states == {
        "16[]": "running",
        "16[0]": "succeeded",
        "16[1]": "failed",
        "16[2]": "running",
        "16[3]": "running",
    }


@pytest.mark.parametrize(
    "case", ["empty-json", "stat-purged", "stat-unknown-release", "history-off-x", "server-down-qstat-json"]
)
def test_an_answer_with_no_jobs(case):
    assert read(case) == []


def test_a_variable_is_not_taken_for_a_field():
    swaps = (('"PBS_O_HOME"', '"Exit_status"'), ('"PBS_O_LANG"', '"comment"'))
    assert read("stat-failed", *swaps) == read("stat-failed")
    assert read("stat-queued", *swaps) == read("stat-queued")


@pytest.mark.parametrize(
    ("case", "old", "new", "tag"),
    [
        ("stat-running", '"PBS_O_SYSTEM":\t"Linux"', f'"GPUYARD_TAG":\t"{TAG}"', TAG),
        # In the released client, an empty variable swallows the next one.
        ("stat-finished-ok-release", "PBS_O_WORKDIR=/home/alice/run", f"GPUYARD_TAG={TAG}", TAG),
        ("stat-running", "/home/alice/run", f"/home/alice/{TAG}", ""),
    ],
)
def test_whose_job_it_is(case, old, new, tag):
    assert read(case, (old, new))[0].tag == tag


# The shell that asks, with commands that give one recording each


@pytest.fixture
def ask(tmp_path):
    """`qstat_x` is the answer to `qstat -x`."""

    def answer(case):
        for stream in ("stdout", "stderr"):
            (tmp_path / f"{case}.{stream}").write_bytes(printed(case, stream))
        return f"cat {case}.stdout; cat {case}.stderr >&2; exit {CASES[case]['exit']}"

    def run(text, qstat_x=None, **cases):
        bodies = {name: answer(case) for name, case in cases.items()} | {"sleep": ""}
        if qstat_x:
            bodies["qstat"] = f'case " $* " in *" -x "*) {answer(qstat_x)} ;; esac\n{bodies.get("qstat", "")}'
        for name, body in bodies.items():
            (tmp_path / name).write_text(f'#!/bin/sh\necho {name} "$@" >>calls\n{body}\n')
            (tmp_path / name).chmod(0o755)
        environment = {"PATH": f"{tmp_path}:/usr/bin:/bin", "PBS_EXEC": str(tmp_path)}
        return subprocess.run(["sh", "-c", text], cwd=tmp_path, env=environment, capture_output=True, text=True)

    (tmp_path / "logs").mkdir()
    return run


@pytest.mark.parametrize(
    ("cases", "answers", "count"),
    [
        ({"qselect": "empty-qselect"}, True, 0),
        ({"qselect": "list-qselect", "qstat": "stat-several-one-unknown-E"}, True, 2),
        # The jobs ended between the two commands.
        ({"qselect": "list-qselect", "qstat": "stat-finished-without-x"}, True, 0),
        ({"qselect": "list-qselect", "qstat": "history-off"}, True, 0),
        # Well-formed JSON with no jobs, which must not pass for an empty queue.
        ({"qselect": "list-qselect", "qstat": "server-down-qstat-E"}, False, 0),
        ({"qselect": "server-down-qstat"}, False, 0),
    ],
)
def test_the_live_query(ask, cases, answers, count):
    done = ask(Pbs().live_query(), **cases)
    assert (done.returncode == 0, len(Pbs().read_live(done.stdout))) == (answers, count)


def test_several_ids_are_asked_for_with_the_option_that_lists_them_all(ask, tmp_path):
    ask(Pbs().live_query(), qselect="list-qselect", qstat="stat-running")
    ask(Pbs().history_query(["1.pbs-server", "16[].pbs-server"]), qstat="stat-running")
    calls = [line.split() for line in (tmp_path / "calls").read_text().splitlines() if line.startswith("qstat")]
    assert [("-E" in call, call[-1]) for call in calls] == [(True, "8.pbs-server"), (True, "16[].pbs-server")]


def test_without_history_a_live_job_is_still_found(ask):
    done = ask(Pbs().history_query(["0.pbs-server"]), qstat_x="history-off-x", qstat="stat-running")
    assert Pbs().read_history(done.stdout) == [QueueEntry("0.pbs-server", "running")]


@pytest.mark.parametrize(
    ("cases", "log", "complaint"),
    [
        ({"qstat_x": "stat-queued"}, None, None),
        ({"qstat_x": "stat-routed-unknown-resource"}, "1520.pbs-server.OU", "152.pbs-server and vanished"),
        ({"qstat_x": "history-off-x", "qstat": "history-off"}, None, "152.pbs-server and vanished"),
        ({"qstat_x": "history-off-x", "qstat": "history-off"}, "152.pbs-server.OU", None),
        ({"qstat_x": "history-off-x", "qstat": "stat-queued"}, None, None),
        # The server took it, and then went down.
        ({"qstat_x": "server-down-qstat-json"}, None, None),
        ({"qsub": "server-down-qsub"}, None, "cannot connect to server"),
        ({"qsub": "queue-unknown"}, None, "Unknown queue"),
    ],
)
def test_a_submission(ask, tmp_path, cases, log, complaint):
    if log:
        (tmp_path / "logs" / log).touch()
    done = ask(f'{Pbs().submit("job.sh")}\necho "$id"', **{"qsub": "routed-unknown-resource"} | cases)
    assert (done.returncode == 0, done.stdout) == ((False, "") if complaint else (True, "152.pbs-server\n"))
    assert (complaint or "") in done.stderr


@pytest.mark.parametrize(
    ("case", "is_over"),
    [
        ("qdel-running", True),
        ("qdel-finished", True),
        ("qdel-exiting", True),
        ("qdel-unknown", True),
        ("qdel-other-user", False),
        ("server-down-qdel", False),
    ],
)
def test_a_cancel_fails_only_if_the_job_may_go_on(ask, case, is_over):
    assert (ask(Pbs().cancel(["1.pbs-server"]), qdel=case).returncode == 0) == is_over


@pytest.mark.parametrize(
    ("job_id", "point", "found"),
    [
        ("16.s", None, ["16.s.OU"]),
        ("1[].s", None, ["1[0].s.OU", "1[10].s.OU", "1[1].s.OU"]),
        ("1[].s", 1, ["1[1].s.OU"]),
    ],
)
def test_the_names_of_logs(ask, tmp_path, job_id, point, found):
    for name in ("16.s", "160.s", "1[0].s", "1[1].s", "1[10].s"):
        (tmp_path / "logs" / f"{name}.OU").touch()
    assert ask(f"cd logs; ls {Pbs().log_pattern('train', job_id, point)}").stdout.split() == found


# Directives


def rendered(plan, folder="/d"):
    assert [finding for finding in plan.findings if finding.severity == "error"] == []
    (job,) = plan.jobs
    return script.render(job, Artifacts().of(job), folder).text


def directives(plan):
    return [line.removeprefix("#PBS ") for line in rendered(plan).splitlines() if line.startswith("#PBS")]


@pytest.mark.parametrize(
    ("cluster", "keys", "expected"),
    [
        (PLAIN, "", ["-l select=1:ncpus=1"]),
        (
            META,
            "gpus: 1, cpus: 2, memory: 16GB, scratch: 10GB, gpu_memory: 1.5GB, time: 2d, queue: gpu, "
            "directives: {gpu_cap: compute_60, cuda_version: '12.4'}",
            [
                "-q gpu",
                "-l select=1:ncpus=2:mem=16gb:ngpus=1:gpu_mem=1536mb:scratch_local=10gb:cuda_version=12.4:gpu_cap=compute_60",
                "-l walltime=48:00:00",
            ],
        ),
        (PLAIN, "nodes: 2, gpus: 2, cpus: 4, account: a", ["-A a", "-l select=2:ncpus=4:ngpus=2", "-l place=scatter"]),
        (
            PLAIN,
            "nodes: 2, directives: {place: 'scatter:excl', mpiprocs: 1, h: true}",
            ["-l select=2:ncpus=1:mpiprocs=1", "-l place=scatter:excl", "-h"],
        ),
        (PLAIN, "array: 1", ["-l select=1:ncpus=1"]),
        (PLAIN, "array: 2, sweep: {A: [1, 2, 3]}", ["-l select=1:ncpus=1", "-J 0-5", "-r y"]),
        (PLAIN, "mail: a+b@example.org", ["-l select=1:ncpus=1", "-M a+b@example.org", "-m ae"]),
        (
            f"{PLAIN}, pbs: {{dialect: totals}}",
            "gpus: 1, cpus: 2, memory: 2GB, time: 4m",
            ["-l ncpus=2", "-l mem=2gb", "-l ngpus=1", "-l walltime=00:04:00"],
        ),
    ],
)
def test_directives_that_qsub_takes(one_job, cluster, keys, expected):
    plan = one_job(keys, cluster)
    name, *request, join, keep, log, tag = directives(plan)
    assert (name, request, join, keep, log) == ("-N train", expected, "-j oe", "-k doe", "-o /d/logs/")
    _, allocation, variables = qsub.accept(options.Options(), rendered(plan), {})
    assert (allocation.vanishes, len(set(allocation.hosts))) == (False, plan.jobs[0].request.nodes)
    assert tag == f"-v GPUYARD_TAG={variables['GPUYARD_TAG']}"


@pytest.mark.parametrize(
    ("cluster", "keys", "expected"),
    [
        (
            TOTALS,
            "nodes: 2, gpus: 4, cpus: 48, memory: 380GB, scratch: 100GB, account: ab1, "
            "directives: {storage: gdata/ab1+scratch/cd2, wd: true}",
            "-P ab1 -q gpuvolta -l ncpus=96 -l mem=760gb -l ngpus=8 -l jobfs=200gb -l storage=gdata/ab1+scratch/cd2 -l wd",
        ),
        (TOTALS, "gpus: 1, cpus: 12, directives: {select.x: y}", "-q gpuvolta -l ncpus=12 -l ngpus=1 -l x=y"),
        (
            PLAIN,
            "directives: {system: polaris, filesystems: 'home:eagle', l.licence: 2, scratch_shm: true}",
            "-l select=1:ncpus=1:scratch_shm=True:system=polaris -l filesystems=home:eagle -l licence=2",
        ),
        (f"{PLAIN}, pbs: {{gpu_model: gputype}}", "gpus: 'A100:2'", "-l select=1:ncpus=1:ngpus=2:gputype=A100"),
    ],
)
def test_resources_of_other_sites(one_job, cluster, keys, expected):
    assert " ".join(directives(one_job(keys, cluster))[1:-4]) == expected


def test_a_list_is_quoted_as_in_the_recording_that_qsub_took(one_job):
    (ours,) = [line for line in directives(one_job("directives: {gpu_cap: 'sm_86,sm_90'}", PLAIN)) if "select" in line]
    recorded = options.of_script(CASES["run-gpu-cap-quoted-list"]["script"]).resources["select"]
    assert shlex.split(ours)[1].rpartition(":")[2] == recorded.rpartition(":")[2]


@pytest.mark.parametrize("folder", ["/my dir", "/it's #1", '/say "hi"', '/it\'s "both"'])
def test_the_logs_folder_is_one_word(one_job, folder):
    assert options.of_script(rendered(one_job("", PLAIN), folder)).flags["o"] == f"{folder}/logs/"


# What is refused before it reaches a queue


@pytest.mark.parametrize(
    ("cluster", "keys", "rule", "words"),
    [
        (PLAIN, "directives: {ngpus: 8}", "reserved-directive", "`gpus`"),
        (PLAIN, "directives: {NCPUS: 8}", "reserved-directive", "`cpus`"),
        (PLAIN, "directives: {select.mem: 1gb}", "reserved-directive", "`memory`"),
        (PLAIN, "directives: {l.walltime: '1:00:00'}", "reserved-directive", "`time`"),
        (PLAIN, "directives: {-q: gpu}", "reserved-directive", "`queue`"),
        (PLAIN, "directives: {l: ngpus=8}", "reserved-directive", "of its own"),
        (PLAIN, "directives: {gpu_cap: 'x:ngpus=8'}", "reserved-directive", "of its own"),
        (PLAIN, "directives: {o: /tmp/log}", "reserved-directive", "Remove it"),
        (PLAIN, "directives: {gpu_cap: '\"sm_86\"'}", "reserved-directive", "quote marks"),
        (PLAIN, "directives: {gpu_mem: 1.5gb}", "reserved-directive", "1536mb"),
        (PLAIN, "directives: {scratch_local: 40}", "reserved-directive", "bytes"),
        (f"{PLAIN}, directives: {{v: A}}", "", "reserved-directive", "`env`"),
        (PLAIN, "gpus: 'A100:1'", "unsupported", "pbs.gpu_model"),
        (TOTALS, "nodes: 2, gpus: 1, cpus: 12", "unsupported", "48"),
        (TOTALS, "gpus: 1, cpus: 12, directives: {place: free}", "unsupported", "Remove it"),
        (PLAIN, "array: 2, time: 1h, requeue: 1", "unsupported", "Remove `requeue`"),
        (PLAIN, "array: 10001", "array-size", "Split it"),
        (META, "gpus: 1, memory: 1GB, directives: {gpu_cap: cuda60}", "site-trap", "compute_60"),
        (META, "gpus: 1, memory: 1GB, directives: {select.gpu_cap: 'sm_75, cuda80'}", "site-trap", "compute_60"),
    ],
)
def test_what_is_refused(one_job, cluster, keys, rule, words):
    (finding,) = one_job(keys, cluster).findings
    assert (finding.rule, finding.severity, finding.line) == (rule, "error", 5 if keys else 3)
    assert words in finding.fix


@pytest.mark.parametrize(
    ("cluster", "keys"),
    [
        (PLAIN, "array: 10000"),
        (PLAIN, "directives: {gpu_cap: cuda60}"),
        (META, "gpus: 1, memory: 1GB, directives: {gpu_cap: compute_60, gpu_mem: 16G, a: 2300, W: group_list=x}"),
    ],
)
def test_what_passes(one_job, cluster, keys):
    assert one_job(keys, cluster).findings == []


def test_an_exact_cuda_version_only_warns(one_job):
    (finding,) = one_job("gpus: 1, memory: 1GB, directives: {cuda_version: '12.4'}", META).findings
    assert (finding.rule, finding.severity) == ("site-trap", "warning")


def test_no_job_can_wait_for_one_that_restarts(plan_of):
    plan = plan_of(f"""
        gpuyard:clusters:
          c: {{{PLAIN}}}
        gpuyard:jobs:
          first: {{image: /a.sif, run: x, time: 1h, requeue: 1}}
          second: {{image: /a.sif, run: x, after: first}}
    """)
    assert [(finding.rule, finding.line) for finding in plan.findings] == [("unsupported", 6)]


# The replay


SUBMISSIONS = [name for name, row in CASES.items() if row["command"] == "qsub job.sh" and name != "server-down-qsub"]


@pytest.mark.parametrize("case", SUBMISSIONS)
def test_the_replays_qsub_answers_as_the_real_one_did(case):
    recorded = CASES[case]
    try:
        answer = (0, "", qsub.accept(options.Options(), recorded["script"], {})[1].vanishes)
    except RecordedError as refusal:
        answer = (refusal.status, refusal.stderr, False)
    fits_no_queue = case in ("routed-unknown-resource", "routed-over-limit", "walltime-100:00:00")
    assert answer == (recorded["exit"], recorded["stderr"], fits_no_queue)

"""One workload, written once in an include, on two clusters."""

from tests.support.lab import SIF, ssh

TEAM = f"""
jobs:
  first: {{image: {SIF}, gpus: 1, time: 5m, run: "true"}}
  second: {{image: {SIF}, gpus: 1, time: 5m, after: first, env_file: .env, run: 'echo "$WORDS|${{#API_KEY}}|$OUTPUT_DIR"'}}
"""


def test_a_job_spreads_to_a_second_cluster(project, hpc, folder):
    project.write("team.yaml", TEAM)
    project.write(".env", "\ufeffexport WORDS=\"two words\" # said\r\nAPI_KEY='k3y-$of-mine'\r\n")
    clusters = {name: hpc | {"dir": f"{folder}/{name}"} for name in "ab"}
    project.declare(
        include="team.yaml", clusters=clusters, jobs={name: {"cluster": "a"} for name in ("first", "second")}
    )
    project.up()

    project.declare(jobs={name: {"cluster": ["a", "b"]} for name in ("first", "second")})
    steps = project.up().steps
    assert {(operation, name.rpartition("@")[2]) for operation, _, name in steps} == {("create", "b")}

    assert "`--cluster a` or `--cluster b`" in project.gpuyard("submit", "first", check=False).said
    project.gpuyard("submit", "--cluster", "b", "second", "first")
    assert f"two words|12|{folder}/b/results/second" in project.gpuyard("logs", "-f", "second").stdout
    assert [(run["name"], run["cluster"]) for run in project.runs()] == [("first", "b"), ("second", "b")]
    assert "k3y-" not in project.stored_text() + ssh(f"cat {folder}/*/jobs/*")

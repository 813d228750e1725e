"""A .env file with a secret, in a folder that is sent somewhere."""

from pathlib import Path

STACK = """
gpuyard:clusters: {c: {kind: podman, hosts: h}}
gpuyard:images: {own: {context: src}}
gpuyard:jobs: {train: {run: x, image: own, env_file: src/.env, code: src}}
"""


def test_it_is_refused_until_both_the_code_and_the_image_ignore_it(plan_of):
    Path("src").mkdir()
    Path("src/Containerfile").write_text("FROM python:3\nCOPY . /app\n")
    Path("src/.env").write_text("EPOCHS=3\n")
    assert plan_of(STACK).findings == []
    Path("src/.env").write_text("DB_PASSWORD=marker\n")
    for ignore_file in (".gitignore", ".containerignore"):
        (finding,) = [found for found in plan_of(STACK).findings if ignore_file in found.fix]
        assert (finding.rule, finding.severity, "marker" in str(finding)) == ("exposed-secret", "error", False)
        Path("src", ignore_file).write_text(".env\n")
    assert plan_of(STACK).findings == []

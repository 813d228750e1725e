"""`check` refuses a stack file's config at the very size from which Pulumi can't start the program."""

from bisect import bisect

import pytest

from gpuyard.findings import Origin
from gpuyard.spec.pulumi_config import check_size
from tests.support.project import Project


@pytest.mark.parametrize("older_cli", [True, False])
def test_at_the_limit_and_past_it(tmp_path, older_cli):
    project = Project(tmp_path / "project", older_cli=older_cli)

    def clusters(length):
        env = {"ODD": 'a "quoted" <tag> & caf\u00e9\n' * 100, "PADDING": "x" * length}
        return {"unused": {"kind": "slurm", "ssh": "local", "env": env}}

    def is_refused(length):
        return any(check_size({"gpuyard:clusters": clusters(length)}, Origin()))

    first_refused = bisect(range(200_000), False, key=is_refused)
    project.declare(clusters=clusters(first_refused - 1))
    project.gpuyard("check")
    project.pulumi("preview")
    project.declare(clusters=clusters(first_refused))
    assert "[config-size]" in project.gpuyard("check", check=False).stdout
    assert "argument list too long" in project.pulumi("preview", check=False).stdout

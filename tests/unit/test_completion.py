"""Tab, in a real bash."""

import os
import sys

import pytest

from tests.support.lab import run

PRESS_TAB = """
eval "$(gpuyard --show-completion; true)"
function=$(complete -p gpuyard | sed 's/.*-F \\([^ ]*\\).*/\\1/')
for line; do
    read -ra COMP_WORDS <<<"$line"
    [[ $line != *' ' ]] || COMP_WORDS+=('')
    COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
    "$function" gpuyard
    echo "${COMPREPLY[*]}"
done
"""


@pytest.fixture
def offered(tmp_path):
    def press_tab(lines):
        env = os.environ | {"PATH": f"{sys.prefix}/bin:{os.environ['PATH']}", "PULUMI_STACK": "dev"}
        done = run("bash", "-c", PRESS_TAB, "bash", *lines, cwd=tmp_path, env=env)
        assert done.stderr == ""
        return dict(zip(lines, done.stdout.splitlines(), strict=True))

    return press_tab


def test_commands_options_and_names(offered, tmp_path):
    (tmp_path / "Pulumi.yaml").write_text("name: p\n")
    (tmp_path / "team.yaml").write_text("notebooks: {try: {}}\n")
    (tmp_path / "Pulumi.dev.yaml").write_text(
        "config: {'gpuyard:include': team.yaml, 'gpuyard:jobs': {train: {}, test: {}}}"
    )
    (tmp_path / "Pulumi.big.yaml").write_text("config: {'gpuyard:clusters': {hpc: {}}, 'gpuyard:jobs': {huge: {}}}")
    (tmp_path / "Pulumi.broken.yaml").write_text("config: {")
    expected = {
        "gpuyard sub": "submit",
        "gpuyard logs --fo": "--follow",
        "gpuyard check -s b": "big broken",
        "gpuyard logs tr": "train try",
        "gpuyard submit -s big ": "huge",
        "gpuyard status -s big --cluster ": "hpc",
        "gpuyard logs -s broken ": "",
        "gpuyard init --site tw": "twcc",
    }
    assert offered(list(expected)) == expected

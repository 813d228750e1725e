"""The tutorial's files and commands, taken from the page, and its output."""

import os
import re

from tests.support.lab import REPOSITORY, run

PAGE = (REPOSITORY / "docs/tutorial.md").read_text()
# These differ from one machine or one minute to the next.
VARYING = r"\d{4}-\d\d-\d\dT[\d:]+Z|\d+(?=, which --json lists)"


def steady(text):
    lines = (line.rstrip() for line in re.sub(VARYING, "", text).splitlines())
    return [line for line in lines if " is queued" not in line]


def test_it_prints_what_the_page_shows(tmp_path):
    env = {key: value for key, value in os.environ.items() if key != "PULUMI_BACKEND_URL"} | {"HOME": str(tmp_path)}
    project = tmp_path / "tutorial"
    (init,), (up,) = (re.findall(rf"(?m)^    ({start}.*)", PAGE) for start in ("gpuyard init", "pulumi up"))
    program, job = (re.search(rf"```{language}\n(.*?)```", PAGE, re.S)[1] for language in ("python", "yaml"))
    run("sh", "-c", f"{init} && mkdir tutorial/src", cwd=tmp_path, env=env)
    (project / "src/train.py").write_text(program)
    with (project / "stacks/Pulumi.dev.yaml").open("a") as stack_file:
        stack_file.write(job)
    run("sh", "-c", up, cwd=project, env=env)
    steps = re.findall(r"(?m)^\$ (.*)\n((?:(?!\$ |```).*\n)*)", PAGE)
    assert len(steps) > 10
    for command, shown in steps:
        printed = run("sh", "-c", f"{command} 2>&1", cwd=project, env=env, check=False).stdout
        assert steady(printed.replace(str(tmp_path), "/home/me")) == steady(shown), command

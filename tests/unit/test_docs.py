import re

import pytest

from docs import make_reference
from gpuyard.offline import checked_plan
from gpuyard.spec.project import find_stack
from tests.support.lab import REPOSITORY

PAGES = [REPOSITORY / "README.md", *sorted((REPOSITORY / "docs").rglob("*.md"))]
STACK_FILES = [block for page in PAGES for block in re.findall(r"```yaml\n(config:\n.*?)```", page.read_text(), re.S)]


def test_the_reference_is_current():
    assert make_reference.PAGE.read_text() == make_reference.page(), "Run `python docs/make_reference.py`."


@pytest.mark.parametrize("text", STACK_FILES, ids=range(len(STACK_FILES)))
def test_a_stack_file_in_the_docs_is_clean(text, tmp_path):
    (tmp_path / "stack.yaml").write_text(text)
    (tmp_path / "examples").symlink_to(REPOSITORY / "examples")
    plan = checked_plan(find_stack(file=tmp_path / "stack.yaml"))
    assert (plan.findings, bool(plan.workloads)) == ([], True)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    def is_there(file, anchor):
        target = page.parent / file if file else page
        if not anchor or not target.exists():
            return target.exists()
        headings = re.findall(r"(?m)^#+ (.*)", target.read_text())
        return anchor in (re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings)

    links = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)", page.read_text())
    assert [link for link in links if not is_there(*link)] == []

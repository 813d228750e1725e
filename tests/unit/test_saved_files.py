"""Each kind of file that users write, saved in each way: the same result as the clean one, or the cause."""

import pytest

from gpuyard.offline import checked_plan, render_offline
from gpuyard.spec.project import find_stack

FILES = {
    "stack.yaml": """config:
  gpuyard:include: shared.yaml
  gpuyard:jobs:
    train:
      image: /a.sif
      gpus: V100:2
      memory: 16GB
      time: 2h
      env_file: settings.env
      venv: {requirements: requirements.txt}
      run: train --name "é"
""",
    "shared.yaml": "clusters:\n  hpc:\n    site: site.yaml\n",
    "site.yaml": "kind: slurm\nssh: login\nqueues:\n  gpu: {node: {gpus: 4, gpu_model: V100}}\n",
    "settings.env": "A=1\nexport B=two\n",
    "requirements.txt": "numpy\ntimm >= 1\n",
}
WAYS = {
    "bom": lambda text: text.encode("utf-8-sig"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "utf-16-be": lambda text: f"\ufeff{text}".encode("utf-16-be"),
    "utf-32": lambda text: text.encode("utf-32"),
    "utf-32-be": lambda text: f"\ufeff{text}".encode("utf-32-be"),
    "joined": lambda text: text.replace("\n", "\n\ufeff", 1).encode("utf-8-sig"),
    "ctrl-z": lambda text: f"{text}\x1a".encode(),
}


@pytest.fixture
def planned(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def plan(changed=None, data=b""):
        for name, text in FILES.items():
            (tmp_path / name).write_bytes(data if name == changed else text.encode())
        return checked_plan(find_stack(file=tmp_path / "stack.yaml"))

    return plan


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("name", FILES)
def test_the_same_result(planned, name, way):
    clean = render_offline(planned())
    plan = planned(name, WAYS[way](FILES[name]))
    assert (plan.findings, render_offline(plan)) == ([], clean)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("16GB", "16 gib"),
        ("2h", "2H"),
        ("V100:2", "v100:2"),
        ("config:", "--- # it\u2019s \u201cmine\u201d,\xa0really\nconfig:\n  aws:region: 1.10\n  gpuyard:images:"),
    ],
)
def test_other_spellings(planned, old, new):
    clean = render_offline(planned())
    plan = planned("stack.yaml", FILES["stack.yaml"].replace(old, new).encode())
    assert (plan.findings, render_offline(plan)) == ([], clean)


@pytest.mark.parametrize(
    ("name", "old", "new", "line", "said"),
    [
        ("stack.yaml", "  gpuyard:jobs", "\xa0\xa0gpuyard:jobs", 3, "Column 1 has a non-breaking"),
        ("stack.yaml", "train --name", "train\xa0--name", 11, "non-breaking"),
        ("stack.yaml", "train --name", "train \u2013name", 11, "no hyphen"),
        ("stack.yaml", '"é"', "\u201cé\u201d", 11, "typographic quote"),
        ("stack.yaml", "/a.sif", "/a.sif\u200b", 5, "invisible"),
        ("shared.yaml", "site: ", "site:\xa0", 3, "non-breaking"),
        ("shared.yaml", "  hpc", "\thpc", 2, "tab"),
        ("site.yaml", "ssh: login", "ssh: login\nssh: other", 3, "already set on line 2"),
        ("site.yaml", "  gpu", "\xa0 gpu", 4, "non-breaking"),
        ("settings.env", "export B", "export\xa0B", 2, "non-breaking"),
        ("requirements.txt", " >=", "\xa0>=", 2, "non-breaking"),
    ],
)
def test_the_cause_and_the_line(planned, name, old, new, line, said):
    findings = planned(name, FILES[name].replace(old, new).encode()).findings
    assert [found.line for found in findings if found.file == name and said in found.message] == [line]


@pytest.mark.parametrize("name", FILES)
def test_utf16_without_its_mark_is_named(planned, name):
    findings = planned(name, FILES[name].replace("é", "e").encode("utf-16-le")).findings
    assert any(found.file == name and "UTF-16 without its mark" in found.message for found in findings)


@pytest.mark.parametrize(
    ("data", "line", "said"),
    [(b"\0\1\2\3", 1, "binary"), (b"A\0=1", 1, "binary"), (b"\xef\xbb\xbfA=1\n\xe9=2", 2, "not UTF-8 text")],
)
def test_what_is_not_text_is_refused(planned, data, line, said):
    assert [found.line for found in planned("settings.env", data).findings if said in found.message] == [line]


def test_such_characters_stay_where_they_are_quoted(planned):
    plan = planned("stack.yaml", FILES["stack.yaml"].replace("é", "\u201c10\xa0GB\u201d").encode())
    assert (plan.findings, plan.jobs[0].spec.run) == ([], 'train --name "\u201c10\xa0GB\u201d"')

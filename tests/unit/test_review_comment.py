"""From a review to a comment, annotations and a post; and from Pulumi's events to a review."""

import json
from types import SimpleNamespace

import pytest
import yaml
from markdown_it import MarkdownIt

from gpuyard.findings import Finding, GpuyardError
from gpuyard.remote import failures
from gpuyard.review.annotations import code_quality, workflow_commands
from gpuyard.review.comment import COMMENT_BYTES, MARKER, NOTHING_TOUCHED, comment_on
from gpuyard.review.events import read_preview
from gpuyard.review.masking import Secrets
from gpuyard.review.model import FileDiff, StackReview, Step
from gpuyard.review.posting import post
from gpuyard.rules.cost import Cost
from gpuyard.rules.waivers import Waiver
from tests.support.forge import TOKEN, running_forge
from tests.support.lab import REPOSITORY

AWKWARD = ["a | b", "```", " ````\n~~~", "`a|b` \\| `", "</details><h1>x", "<!-- a", "\r```\r# x", "[a](b) ![c](d) **e"]


def holding(text):
    return StackReview(
        "dev",
        "changed",
        [f"its code (`{text}`)"],
        findings=[Finding("rule", "error", text, 1, text, text)],
        waivers=[Waiver("rule", text, "job `a`", text, 1)],
        costs_after={"a@c": Cost(1, text)},
        diffs=[FileDiff("c/a.sh", "changed", [f" {line}" for line in text.split("\n")])],
        steps=[Step("update", "File", text, (text,))],
        left_out=[text],
    )


def structure(comment):
    """Its blocks, the cells that hold something, and any markup within a line."""
    tokens = MarkdownIt("commonmark").enable("table").parse(comment)
    inner = [child.type for token in tokens for child in token.children or ()]
    plain = ("text", "text_special", "code_inline")
    return [(token.type, bool(token.content)) for token in tokens], [kind for kind in inner if kind not in plain]


@pytest.mark.parametrize("text", AWKWARD)
def test_no_text_changes_the_comments_structure(text):
    comment = comment_on([holding(text)], "abc")
    assert structure(comment) == structure(comment_on([holding("plain")], "abc"))
    assert MarkdownIt("commonmark").enable("table").render(comment).count("<strong>update</strong>") == 1


def test_nobody_is_mentioned_and_no_line_is_a_gitlab_quick_action():
    outside = comment_on([holding("@all\n/merge")], "abc").split("<details")[0]
    assert ("@all" in outside.replace("`@all", ""), "\n/merge" in outside) == (False, False)


def test_totals_are_by_unit():
    before = {"a@x": Cost(10, "SU"), "b@y": Cost(5, "NTD"), "c@x": Cost(1, "SU"), "d@z": None}
    after = {"a@x": Cost(1500, "SU"), "c@x": Cost(1, "SU"), "d@z": None}
    comment = comment_on([StackReview("dev", "changed", [], costs_before=before, costs_after=after)], "abc")
    assert "| **Total** | 5.00 NTD | 0.00 NTD | **-5.00 NTD** |" in comment
    assert "| **Total** | 11.00 SU | 1,501.00 SU | **+1,490.00 SU** |" in comment
    assert "| `d@z` | no price | no price | unknown |" in comment


@pytest.mark.parametrize(("warnings", "diffs_shown"), [(1, True), (5000, False)])
def test_a_huge_review_fits_and_keeps_its_waivers_errors_totals_and_gaps(warnings, diffs_shown):
    huge, last = holding("first"), holding("the last")
    huge.findings += [Finding("rule", "warning", "f", line, "é" * 50, "fix") for line in range(warnings)]
    huge.diffs = [FileDiff(f"c/{n}.sh", "changed", ["+é```" * 20] * 1000) for n in range(30)]
    comment = comment_on([huge, last], "abc", COMMENT_BYTES)
    assert len(comment.encode()) <= 65_536
    assert [comment.count(part) for part in ("- Waiver", "**Error**", "**Total**", "**Left out**")] == [2] * 4
    assert ("@@ cut to fit" in comment) == diffs_shown
    assert MarkdownIt("commonmark").render(comment).splitlines()[-1].startswith("<p><strong>Cut to fit:")


def test_a_private_keys_body_is_masked_in_a_diff():
    lines = ["+-----BEGIN OPENSSH PRIVATE KEY-----", "+" + "b3Bl" * 17, "+" + "c2Vj" * 17, "+-----END"]
    review = StackReview("dev", "changed", [], diffs=[FileDiff("c/a.sh", "added", lines)])
    assert Secrets().masked(review).diffs[0].lines == ["+[token]-----[secret]-----END"]


def test_workflow_commands_are_escaped_and_said_once():
    review = StackReview("a", "changed", [], [Finding("r", "warning", "a,b:c%.yaml", 3, "5%\r\n::error::x", "y")])
    assert list(workflow_commands([review, review])) == [
        "::warning file=a%2Cb%3Ac%25.yaml,line=3,title=gpuyard%3A r::5%25%0D%0A::error::x%0AFix: y"
    ]


def test_fingerprints_differ_and_outlive_a_move():
    def report(*lines):
        findings = [Finding("r", "error", "f.yaml", line, "m", "x") for line in lines]
        return list(code_quality([StackReview("a", "changed", [], findings)]))

    first, second = report(3, 9)
    assert first["fingerprint"] == report(4)[0]["fingerprint"] != second["fingerprint"]
    assert (first["check_name"], first["severity"], first["description"]) == ("r", "major", "m Fix: x")


def failed_with(*messages):
    events = [json.dumps({"diagnosticEvent": {"severity": "error", "message": text}}) for text in messages]
    return read_preview([*events, '{"cut off'], False, "")


HOST = SimpleNamespace(address="h", kerberos=False)


@pytest.mark.parametrize(
    "failure",
    [failures.unknown_host_key, failures.changed_host_key, failures.refused, lambda s: failures.no_answer(s, "no")],
)
def test_a_failed_login_is_the_runners_and_not_the_changes(failure, monkeypatch):
    monkeypatch.setattr(failures, "by_hand", lambda _: "ssh h")
    error = failure(SimpleNamespace(host=HOST, host_key_name="h", one=lambda _: "ann"))
    preview = failed_with(f"Preview failed: {error}", "preview failed")
    assert (preview.obstacles, preview.findings, preview.steps) == ([error.cause], [], None)


def test_a_kubernetes_cluster_out_of_reach_is_the_runners_too():
    causes = [
        "failed to read resource state due to unreachable cluster.",
        "This stack's objects are on the API server https://a, but your kubeconfig leads to https://b.",
        "Kubernetes can't be reached: The connection to the server b was refused",
    ]
    preview = failed_with(f"{causes[0]} If the cluster was deleted, you can remove this resource", *causes[1:])
    assert (preview.obstacles, preview.findings) == (causes, [])


def test_a_missing_secret_is_left_out_and_hides_no_error_beside_it():
    missing = Finding("missing-secret", "error", "s.yaml", 4, "The secret HF_TOKEN has no value.", "Set it.")
    taken = Finding("name-taken", "error", "s.yaml", 9, "It is someone else's.", "Rename it.")
    preview = failed_with(f"{missing}\n{taken}")
    assert (preview.obstacles, preview.findings) == ([missing.message], [taken])


def test_a_replacement_is_one_step_and_refreshes_and_components_are_none():
    def step(op, custom=True):
        metadata = {"op": op, "type": "a:b:File", "urn": f"urn:s::p::t::{op}::x", "new": {"custom": custom}}
        metadata["detailedDiff"] = {"spec.a[0]": {}, 'spec["b"]': {}}
        return json.dumps({"resourcePreEvent": {"metadata": metadata}})

    log = [*map(step, ("refresh", "create-replacement", "replace", "delete-replaced")), step("same", custom=False)]
    assert read_preview(log, True, "").steps == [Step("replace", "File", "replace::x", ("spec",))]


@pytest.fixture(params=["github", "gitlab"])
def forge(request, monkeypatch, tmp_path):
    monkeypatch.delenv("GITLAB_CI", raising=False)
    with running_forge() as forge:
        variables = getattr(forge, f"{request.param}_variables")(tmp_path) | {"GPUYARD_COMMENT_TOKEN": TOKEN}
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        yield forge


def test_only_our_own_comment_is_updated_on_whatever_page(forge):
    for _ in range(150):
        forge.add(f"{MARKER}\npasted", author="stranger")
    forge.add("another workflow's")
    assert [post(f"{MARKER}\n{n}") for n in (1, 2)] == ["Posted the comment.", "Updated the comment."]
    assert forge.bodies() == [*[f"{MARKER}\npasted"] * 150, "another workflow's", f"{MARKER}\n2"]


def test_touching_nothing_starts_no_comment_but_replaces_a_stale_one(forge):
    post(NOTHING_TOUCHED)
    assert forge.bodies() == []
    post("stale")
    post(NOTHING_TOUCHED)
    assert forge.bodies() == [NOTHING_TOUCHED]


def test_no_token_is_no_failure_and_a_wrong_one_gets_its_fix(forge, monkeypatch):
    monkeypatch.setenv("GPUYARD_COMMENT_TOKEN", "")
    assert "not posted" in post("x")
    monkeypatch.setenv("GPUYARD_COMMENT_TOKEN", "expired")
    with pytest.raises(GpuyardError, match=r"401 Unauthorized.\n  fix: Check that GPUYARD_COMMENT_TOKEN"):
        post("x")


def test_the_workflow_gives_a_fork_no_secret_and_no_right_to_write():
    workflow = yaml.safe_load((REPOSITORY / ".github/workflows/review.yml").read_text())
    own = "github.event.pull_request.head.repo.full_name == github.repository"
    # YAML 1.1 reads the key `on` as true.
    assert (workflow[True], workflow["permissions"]) == ("pull_request", {"contents": "read"})
    guarded = [job for job in workflow["jobs"].values() if "permissions" in job]
    guarded += [step for job in workflow["jobs"].values() for step in job["steps"] if "secrets." in str(step)]
    assert [own in part["if"] for part in guarded] == [True, True]

"""Rules against risky habits: tokens in plain text, moving tags and notebooks without TLS."""

import re
from collections.abc import Iterator, Mapping

from gpuyard import shell
from gpuyard.plan.model import AnyWorkload, recipe_of
from gpuyard.plan.variables import sounds_secret
from gpuyard.rules.violation import Violation
from gpuyard.spec.images import Reference
from gpuyard.spec.stack import command_to_set
from gpuyard.spec.workloads import Notebook

HUGGING_FACE_TOKEN = r"hf_[A-Za-z0-9]{20,}"
OTHER_TOKENS = (
    r"gh[pousr]_\w{20,}|github_pat_\w{20,}|glpat-[\w-]{16,}|sk-[\w-]{20,}"
    r"|nvapi-[\w-]{20,}|AKIA[A-Z0-9]{16}|xox[abp]-[\w-]{16,}"
)
_TOKEN = re.compile(
    rf"(?<![\w-])({HUGGING_FACE_TOKEN}|{OTHER_TOKENS})|-----BEGIN [A-Z ]*PRIVATE KEY|://[^/\s:@$]+:[^/\s@$]+@"
)
_MOVING_TAGS = ("latest", "main", "master", "nightly", "stable", "edge", "dev", "devel")
_NOT_SECRET = re.compile(r"(?i)|true|false|yes|no|none|\d{1,3}|[/~].*")


def without_tokens(text: str) -> str:
    return _TOKEN.sub("[token]", text)


def check(workload: AnyWorkload) -> Iterator[Violation]:
    yield from typed_tokens(workload.env, "env")
    if recipe := recipe_of(workload.image):
        yield from typed_tokens(recipe.spec.build_env | recipe.spec.build_args, "image")
    for number, line in enumerate(workload.script.text.split("\n") if workload.script else (), 1):
        if _TOKEN.search(line):
            message = "has a token in its script, for all to see in scripts, diffs and the state."
            yield Violation("token-in-env", f"script.{number}", message, "Use a variable, and list it under `secrets`.")
    yield from moving_tag(workload.request.image or "")
    yield from _plain_http(workload)


def typed_tokens(variables: Mapping[str, str], key: str) -> Iterator[Violation]:
    """The messages never show the value."""
    for name, value in variables.items():
        is_token = bool(_TOKEN.search(value))
        if is_token or (sounds_secret(name) and not shell.references(value) and not _NOT_SECRET.fullmatch(value)):
            if key == "image":
                place = "its image's build, which keeps it in the layers"
                fix = "Fetch what needs it when the workload runs, with `secrets`."
            else:
                place = "scripts, diffs and the state"
                fix = f"List {name} under `secrets`, and run {command_to_set(name)}."
            message = f"has {'a token' if is_token else 'what may be a token'} in {name}, for all to see in {place}."
            yield Violation("token-in-env", f"{key}.{name}", message, fix, only_warns=not is_token)


def moving_tag(image: str) -> Iterator[Violation]:
    reference = None if image.startswith(shell.FULL_PATH_STARTS) else Reference.parse(image)
    # What is on a host itself changes only when its user changes it.
    tag = str(reference.tag) if reference and not reference.digest and not re.match(r"localhost\b(?!\.)", image) else ""
    if set(re.split(r"[-_.]", tag)) & set(_MOVING_TAGS) and not re.search(r"\d\.\d", tag):
        message = f"is on {reference}, a tag that moves, so two runs may not have the same software."
        yield Violation("moving-tag", "image", message, "Name a version or a digest.")


def _plain_http(workload: AnyWorkload) -> Iterator[Violation]:
    spec = workload.spec
    if isinstance(spec, Notebook) and spec.public and (fix := workload.cluster.spec.fix_for_plain_http(spec)):
        message = "has an address without TLS, so its token, which guards a shell, crosses the network in clear text."
        yield Violation("no-tls", "public", message, fix)

"""A job that has `script`: its directives become its request, with their lines in the script."""

import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from gpuyard.findings import Finding, InputError, KeyPath, Location, Origin, errors_in
from gpuyard.plan.build_inputs import FIX_THE_PATH, local_path
from gpuyard.plan.model import JobScript
from gpuyard.spec import ceilings
from gpuyard.spec.cluster import Cluster
from gpuyard.spec.text_file import is_file, read_text, shown
from gpuyard.spec.validation import validate
from gpuyard.spec.workloads import JobSpec

_OTHER_SCHEDULERS = {
    "LSF": r"#BSUB\s",
    "Grid Engine": r"#\$\s+-[a-zA-Z]",
    "Cobalt": r"#COBALT\s",
    "Flux": r"(?i:#\s*flux:)\s",
    "Fujitsu's scheduler": r"#PJM\s",
    "OAR": r"#OAR\s",
    "HTCondor": r"(?i:executable\s+=|universe\s*=\s*(vanilla|docker|container)|request_(gpus|cpus|memory)\s+=)",
}


def other_scheduler(text: str, file: str) -> Finding | None:
    """It is asked only of a script that has no directive of ours."""
    for name, sign in _OTHER_SCHEDULERS.items():
        if found := re.search(rf"(?m)^[ \t]*{sign}", text):
            cause = f"This is a file for {name}, which gpuyard can't read or submit to."
            fix = "Write a job with `run`, and put what it asks for in `gpus`, `cpus`, `memory` and `time`."
            return Finding("unsupported", "error", file, text.count("\n", 0, found.start()) + 1, cause, fix)
    return None


def with_script(
    spec: JobSpec, origin: Origin, cluster: Cluster, root: Path, subject: str
) -> tuple[JobSpec, Origin, JobScript | None]:
    """Returns the job with the keys that its script stands for."""
    text, lines = _text_of(str(spec.script), origin.at("script"), root, subject)
    request = cluster.read_script(text, str(lines.location.file))
    if request is None:
        return spec, origin, None
    moved = [replace(found, line=lines.at(found.line or 1).location.line) for found in request.findings]
    if errors := errors_in(moved):
        raise InputError(*errors)
    own, from_script = spec.model_fields_set, {}
    for key, line in request.lines.items():
        if (path := tuple(key.split(".", 1)))[0] not in own - {"directives"}:
            from_script[path] = lines.at(line).location
    places = Origin(from_script | origin.locations_below())
    keys = {key: value for key, value in request.keys.items() if key not in ("directives", "mail")}
    try:
        asked = validate(JobSpec, keys | {"run": "script"}, places, subject)
    except InputError as error:
        # Only the scheduler knows what it takes, so the rules go on without what can't be a key's value.
        moved += [replace(found, severity="warning") for found in error.findings]
        keys = {key: value for key, value in keys.items() if _is_valid(key, value)}
        asked = JobSpec.model_validate(keys | {"run": "script"})
    values = {key: getattr(asked, key) for key in keys if key not in own} | {"launch": "plain"}
    script = JobScript(text, replace(request, findings=moved), frozenset(own), lines)
    return spec.model_copy(update=values), places, script


def _is_valid(key: str, value: object) -> bool:
    with suppress(InputError):
        return bool(validate(JobSpec, {key: value, "run": "script"}, Origin(), key))
    return False


def _text_of(written: str, origin: Origin, root: Path, subject: str) -> tuple[str, Origin]:
    if "\n" in written:
        text, file, before = written.replace("\r\n", "\n"), origin.location.file, origin.location.line or 0
    elif is_file(path := local_path(root, written)):
        text, file, before = read_text(path, as_it_is=True, most_bytes=ceilings.SCRIPT_BYTES), shown(path), 0
    else:
        fix = f"{FIX_THE_PATH} For a command, use `run`."
        raise InputError(origin.error("missing-file", f"{subject}: there is no script {shown(path)}.", fix))
    if not text.strip():
        raise InputError(origin.error("invalid-value", f"{subject}: its script is empty.", "Name a job script."))
    places: dict[KeyPath, Location] = {(n,): Location(file, before + n) for n in range(1, text.count("\n") + 2)}
    return text, Origin({(): Location(file, before or 1)} | places)

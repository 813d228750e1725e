"""The tag by which a run or a container says whose it is, and what it uses."""

import re
import secrets
from collections.abc import Iterable

from gpuyard.plan.short_hash import short_hash

TAG = re.compile(r"gpuyard(?:-[0-9a-f]{12})+(?:\.[0-9a-f]{12})?")
"""One submission adds its token after the dot."""


def make_tag(key: str, uses: Iterable[str] = ()) -> str:
    """A script gives the tag to the scheduler, so the queue shows whose run it is and which artifacts it needs."""
    return "-".join(["gpuyard", key, *uses])


def tag_parts(text: str) -> list[str]:
    """Returns the run key, and then the ids of the artifacts that the run uses."""
    return found[0].partition(".")[0].split("-")[1:] if (found := TAG.search(text)) else []


def run_key(stack: object, name: str, folder: str = "") -> str:
    """Tells this job's runs from the user's others of the same name. One scheduler may serve several folders."""
    return short_hash(str(stack), "job", name, folder)


def secrets_id(stack: str, path: str) -> str:
    return short_hash(stack, path)


def new_token() -> str:
    return secrets.token_hex(6)


def token_in(text: str) -> str:
    return found[0].partition(".")[2] if (found := TAG.search(text)) else ""


def owner_mark(stack: object) -> str:
    """A run's notes carry this, to say which stack made it."""
    return short_hash(str(stack))

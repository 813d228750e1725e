"""The tag by which a run or a container says whose it is, and what it uses."""

import re
from collections.abc import Iterable

TAG = re.compile(r"gpuyard(?:-[0-9a-f]{12})+")


def make_tag(key: str, uses: Iterable[str] = ()) -> str:
    """A script gives this to the scheduler, which so knows whose run it is and what must stay for it."""
    return "-".join(["gpuyard", key, *uses])


def tag_parts(text: str) -> list[str]:
    """The key, then the ids of what it uses."""
    return found[0].split("-")[1:] if (found := TAG.search(text)) else []

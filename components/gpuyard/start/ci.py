"""The file with which GitHub or GitLab reviews a project's changes."""

import json
import shutil
from contextlib import ExitStack
from importlib.metadata import distribution
from pathlib import Path
from urllib.parse import unquote, urlsplit

from gpuyard.start.new_files import is_taken, make_file

FILES = {"github": ".github/workflows/review.yml", "gitlab": ".gitlab-ci.yml"}
_TEMPLATES = Path(__file__).with_name("templates")


def text_of(forge: str, source: str) -> str:
    return (_TEMPLATES / f"{forge}.yml.txt").read_text().replace("<SOURCE>", json.dumps(source))


def write(forge: str, root: Path) -> str:
    """Returns what to tell the user."""
    if is_taken(path := root / FILES[forge]):
        return f"{FILES[forge]} is there already, and was left as it was."
    with ExitStack() as undo:
        make_file(path, text_of(forge, source := _source(root)), undo)
        undo.pop_all()
    if source:
        return f"Wrote {FILES[forge]}, which installs gpuyard from {source}."
    return f"Wrote {FILES[forge]}. Set GPUYARD_SOURCE in it: a runner can't reach this machine's copy of gpuyard."


def _source(root: Path) -> str:
    """A runner gets the gpuyard that this machine has. A wheel from this machine goes into the project."""
    noted = json.loads(distribution("gpuyard").read_text("direct_url.json") or "{}")
    url = urlsplit(noted.get("url", ""))
    if url.scheme == "file":
        wheel = Path(unquote(url.path))
        if wheel.suffix != ".whl" or not wheel.is_file():
            return ""
        if not is_taken(copy := root / ".runtime" / wheel.name):
            shutil.copyfile(wheel, copy)
        return f"./.runtime/{wheel.name}"
    # A login in the address is not for a file that is committed.
    public = url._replace(netloc=url.netloc if url.scheme == "ssh" else url.netloc.rpartition("@")[2]).geturl()
    return f"{vcs['vcs']}+{public}@{vcs['commit_id']}" if (vcs := noted.get("vcs_info")) else public

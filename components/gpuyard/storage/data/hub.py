"""Asking the Hugging Face Hub which commit a branch is, and which files that has."""

import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

from gpuyard.kinds import importing
from gpuyard.spec.data import DataSpec
from gpuyard.storage.data.agent.downloads import DataError

_GATED = "If it is gated or private, accept its terms and give a `token_secret`."


@contextmanager
def _asking(repository: str) -> Iterator[tuple[Any, dict[str, str]]]:
    try:
        with importing:
            import huggingface_hub.hf_api
            import huggingface_hub.utils
    except ImportError:
        raise DataError("it needs the package huggingface_hub", "Install gpuyard[huggingface].") from None
    name = repository.removeprefix("datasets/")
    try:
        yield huggingface_hub, {"repo_id": name, "repo_type": "model" if name == repository else "dataset"}
    except DataError:
        raise
    except Exception as error:
        # Its errors come from whichever HTTP client it has.
        status = getattr(getattr(error, "response", None), "status_code", None)
        if status in (401, 403, 404):
            raise DataError(f"the Hub answered {status}", f"Check its name and its `revision`. {_GATED}") from None
        raise DataError(f"the Hub does not answer ({status or type(error).__name__})", "Check your network.") from None


def commit_of(repository: str, revision: str, token: str) -> str:
    with _asking(repository) as (hub, which):
        return str(hub.HfApi(token=token or False).repo_info(**which, revision=revision).sha)


def files_of(spec: DataSpec, commit: str, token: str) -> list[tuple[str, int | None, str | None, str]]:
    """Returns each file's name, size, checksum and URL."""
    with _asking(str(spec.huggingface)) as (hub, which):
        listed = hub.HfApi(token=token or False).repo_info(**which, revision=commit, files_metadata=True).siblings
        patterns = {"allow_patterns": list(spec.include) or None, "ignore_patterns": list(spec.exclude) or None}
        chosen = list(hub.utils.filter_repo_objects(listed, **patterns, key=lambda file: file.rfilename))
        if not chosen:
            examples = ", ".join(file.rfilename for file in listed[:8])
            raise DataError("no file matches its `include`", f"It has {examples}.")

        def described(file: Any) -> tuple[str, int | None, str | None, str]:
            if file.rfilename.startswith("/") or ".." in file.rfilename.split("/"):
                raise DataError(f"its file {file.rfilename!r} leads outside its folder", "Exclude it.")
            url = hub.hf_hub_url(**which, filename=file.rfilename, revision=commit)
            size, checksum = file.size, file.lfs.sha256 if file.lfs else file.blob_id
            # A mirror may list only the names.
            if size is None or not checksum:
                head = hub.get_hf_file_metadata(url, token=token or False)
                size, checksum = head.size, head.etag
            is_known = size is not None and re.fullmatch(r"[0-9a-f]{40}|[0-9a-f]{64}", checksum or "")
            return file.rfilename, size, checksum if is_known else None, url

        with ThreadPoolExecutor(8) as pool:
            return list(pool.map(described, chosen))

"""Keeps one comment up to date on the pull or merge request that a CI job runs for."""

import json
import os
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

import requests

from gpuyard.findings import GpuyardError
from gpuyard.remote import https
from gpuyard.review.comment import MARKER, NOTHING_TOUCHED
from gpuyard.review.credentials import TOKEN_VARIABLE

_PAGE = 100
_SECONDS = 30


@dataclass(frozen=True)
class _Thread:
    api: str
    comments: str
    edit: tuple[str, str]
    """A comment is edited with this HTTP method, at this path followed by its id."""
    author: tuple[str, str]
    """A comment's JSON has its author's name below these two keys."""
    permission: str
    default_author: str | None = None
    """Comments have this author if the token may not ask for its own user."""


def _thread() -> _Thread:
    env = os.environ
    try:
        if "GITLAB_CI" in env:
            request = f"projects/{env['CI_MERGE_REQUEST_PROJECT_ID']}/merge_requests/{env['CI_MERGE_REQUEST_IID']}"
            notes = f"{request}/notes"
            return _Thread(env["CI_API_V4_URL"], notes, ("PUT", notes), ("author", "username"), "the scope `api`")
        number = json.loads(Path(env["GITHUB_EVENT_PATH"]).read_bytes())["pull_request"]["number"]
        issues = f"repos/{env['GITHUB_REPOSITORY']}/issues"
        paths = f"{issues}/{number}/comments", ("PATCH", f"{issues}/comments")
        permission = "`pull-requests: write`"
        return _Thread(env["GITHUB_API_URL"], *paths, ("user", "login"), permission, "github-actions[bot]")
    except (KeyError, OSError, ValueError):
        fix = "Run it in GitHub Actions on `pull_request`, or in a merge request pipeline of GitLab."
        raise GpuyardError("This is not the CI job of a pull or merge request.", fix) from None


def post(body: str) -> str:
    """Returns a sentence that says what was done."""
    thread, token = _thread(), os.environ.get(TOKEN_VARIABLE, "").strip()
    if not token:
        return f"The comment was not posted, since {TOKEN_VARIABLE} is not set."
    # The next run finds the comment by this marker.
    body = body if body.startswith(MARKER) else f"{MARKER}\n{body}"
    with https.session() as session:
        session.headers["Authorization"] = f"Bearer {token}"
        api = _Api(thread, session)
        if (own := next(api.own_comments(), None)) is not None:
            api.call(thread.edit[0], f"{thread.edit[1]}/{own}", json={"body": body})
            return "Updated the comment."
        if body == NOTHING_TOUCHED:
            return "There is nothing to comment on."
        api.call("POST", thread.comments, json={"body": body})
        return "Posted the comment."


class _RefusedError(GpuyardError):
    pass


@dataclass(frozen=True)
class _Api:
    thread: _Thread
    session: requests.Session

    def call(self, method: str, path: str, **options: Any) -> Any:
        url = f"{self.thread.api}/{path}"
        try:
            response = self.session.request(method, url, timeout=_SECONDS, **options)
            if response.ok:
                return response.json()
        except requests.RequestException:
            raise GpuyardError(f"{url} does not answer as an API.", "Run the job again.") from None
        cause = f"{method} {url} was answered with {response.status_code} {response.reason}."
        if response.status_code in (401, 403, 404):
            raise _RefusedError(cause, f"Check that {TOKEN_VARIABLE} is current, and has {self.thread.permission}.")
        raise GpuyardError(cause, "Run the job again.")

    def own_comments(self) -> Iterator[int]:
        """Anyone can paste the marker, so the author counts too."""
        author, name = self.thread.author
        try:
            me = self.call("GET", "user")[name]
        except _RefusedError:
            if not (me := self.thread.default_author):
                raise
        for page in count(1):
            comments = self.call("GET", self.thread.comments, params={"per_page": _PAGE, "page": page})
            yield from (c["id"] for c in comments if (c[author] or {}).get(name) == me and c["body"].startswith(MARKER))
            if len(comments) < _PAGE:
                return

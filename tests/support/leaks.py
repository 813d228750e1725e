"""Searching for secrets, in the forms that they take on their way."""

import base64
import gzip
import shlex
from urllib.parse import quote

from tests.support.lab import registry, ssh


def _in_base64(text):
    """At each alignment, the part that is the same whatever stands before and after."""
    for offset in range(3):
        data = bytes(offset) + text.encode()
        for encode in (base64.b64encode, base64.urlsafe_b64encode):
            yield encode(data).decode()[(offset * 8 + 5) // 6 : len(data) * 8 // 6]


def forms(*secrets):
    """A pull secret holds a password in base64 twice over."""
    once = {form for secret in secrets for form in _in_base64(secret)}
    twice = {form for text in once for form in _in_base64(text)}
    return {*secrets, *(quote(secret, safe="") for secret in secrets), *once, *twice}


def holding(secrets, /, **places):
    """The names of the places whose text has one."""
    wanted = forms(*secrets)
    return [name for name, text in places.items() if any(form in text for form in wanted)]


def files_holding(secrets, paths, host="gpuyard-lab"):
    """The mode and the name of each. The patterns are in no argument list."""
    patterns = f"<(printf '%s\\n' {shlex.join(forms(*secrets))})"
    found = ssh(f"grep -rlsF -D skip -f {patterns} {paths} | xargs -r stat -c '%a %n'", host)
    return sorted(found.splitlines())


def pushed_image(reference):
    """Its manifest, its config and its unpacked layers."""
    repository, _, digest = reference.partition("/")[2].partition("@")
    manifest = registry("GET", f"{repository}/manifests/{digest}")
    parts = (manifest.json()["config"], *manifest.json()["layers"])
    config, *layers = (registry("GET", f"{repository}/blobs/{part['digest']}").content for part in parts)
    return b"".join([manifest.content, config, *map(gzip.decompress, layers)]).decode("latin-1")

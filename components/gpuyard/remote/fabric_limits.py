"""Whether Fabric would log in to a host as `ssh` does."""

import shutil
import subprocess
from contextlib import suppress
from pathlib import Path

from gpuyard.plan.sums import cache_folder
from gpuyard.remote import ssh_config
from gpuyard.remote.ssh_config import Settings

_ONLY_IN_OPENSSH = (
    "certificatefile identityagent pkcs11provider proxycommand knownhostscommand revokedhostkeys"
    " bindaddress bindinterface preferredauthentications"
)
_OFF_BY_DEFAULT = "verifyhostkeydns hostbasedauthentication forwardagent"


def is_enough(settings: Settings) -> bool:
    needs_more = (
        any(map(settings.one, _ONLY_IN_OPENSSH.split()))
        or any(settings.one(name) not in ("", "no", "false") for name in _OFF_BY_DEFAULT.split())
        or settings.one("pubkeyauthentication") in ("no", "false")
        or any(key.name.endswith("_sk") or Path(f"{key}-cert.pub").exists() for key in settings.key_files())
        or settings.host.kerberos
        or (settings.one("gssapiauthentication") == "yes" and _has_a_ticket())
    )
    # Fabric knows no certificate authority, and only one key of a type, where login nodes that take turns have several.
    rows = [] if needs_more else settings.known_hosts_rows
    has_plain_keys = bool(rows) and len({row[1] for row in rows if row[0][0] != "@"}) == len(
        {(*row[1:3],) for row in rows}
    )
    return has_plain_keys and (not settings.jump or is_enough(ssh_config.resolve(settings.jump)))


def _has_a_ticket() -> bool:
    return (
        bool(shutil.which("klist"))
        and subprocess.run(["klist", "-s"], capture_output=True, check=False).returncode == 0
    )


def _mark(settings: Settings) -> Path:
    return cache_folder() / "logins-by-key" / settings.place


def has_got_in(settings: Settings) -> bool:
    return _mark(settings).exists()


def remember(settings: Settings, has_got_in: bool) -> None:
    with suppress(OSError):
        (mark := _mark(settings)).parent.mkdir(parents=True, exist_ok=True)
        mark.touch() if has_got_in else mark.unlink()

"""Keeping containers through a logout and a reboot, with systemd's linger and a user unit."""

import re

from gpuyard import shell
from gpuyard.storage.place import Place

_UNITS = '"${XDG_CONFIG_HOME:-$HOME/.config}/systemd/user"'
LINGERS = 'loginctl show-user "$(id -un)" --property=Linger --value'


def linger_warning(place: Place, name: str, may_change: bool) -> str | None:
    """Turns linger on, except in a preview, and returns a warning if containers won't survive a reboot."""
    enable = "loginctl --no-ask-password enable-linger" if may_change else "true"
    lingers = place.ask(f'[ "$({LINGERS})" = yes ] || {enable} >&2\n{LINGERS}').text.strip()
    if lingers == "no" and may_change:
        return (
            f"Containers on {name} end when you log out, and don't return after a reboot: the host refuses linger.\n"
            f"  fix: Ask its administrator to run `loginctl enable-linger` for your user."
        )
    if lingers not in ("yes", "no"):
        return (
            f"Containers on {name} don't return after a reboot: the host has no systemd login manager, so no linger.\n"
            "  fix: After a reboot, run `gpuyard start` or `pulumi up`."
        )
    return None


def unit(container: str, script: str) -> str:
    word = re.sub(r'(["\\])', r"\\\1", script).replace("%", "%%").replace("$", "$$")
    return f"""[Unit]
Description=Starts the gpuyard container {container} after a reboot

[Service]
Type=oneshot
RemainAfterExit=yes
ExecStart=/bin/bash -l "{word}" boot
# The GPUs' driver may not be ready yet.
Restart=on-failure
RestartSec=30

[Install]
WantedBy=default.target
"""


def start_at_boot(place: Place, container: str, script: str) -> str | None:
    """Installs the unit if the host has systemd, and returns the reason if that fails."""
    name = f"gpuyard-{container}.service"
    result = place.ask(
        f"{LINGERS} >/dev/null 2>&1 || exit 0\nmkdir -p {_UNITS} && "
        f"printf %s {shell.quote(unit(container, script))} >{_UNITS}/{name} && systemctl --user enable {name}"
    )
    return result.tail(2) if result.status else None


def forget(container: str) -> str:
    name = f"gpuyard-{container}.service"
    return f"[ ! -f {_UNITS}/{name} ] || {{ systemctl --user disable {name}; rm {_UNITS}/{name}; }}"

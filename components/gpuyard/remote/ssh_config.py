"""What OpenSSH itself makes of an address. Fabric's own reader ignores `Include` and `Match`."""

import hashlib
import os
import re
import subprocess
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from gpuyard.findings import GpuyardError
from gpuyard.remote.host import Host

CONFIG_VARIABLE = "GPUYARD_SSH_CONFIG"
_PROBE_INTERVAL_S = 15
# These settings of the user's are meant for their own sessions.
_NOT_FOR_US = ("-oRemoteCommand=none", "-oClearAllForwardings=yes", "-oPermitLocalCommand=no")


def ssh_command(host: Host, *options: str) -> list[str]:
    """`ssh` with the options that lead to this host."""
    config = ["-F", path] if (path := os.environ.get(CONFIG_VARIABLE)) else []
    match = re.fullmatch(r"(.*?)(?::(\d+))?", host.address)
    assert match
    way = [*(["-p", match[2]] if match[2] else []), *(["-J", host.jump] if host.jump else []), *["-K"] * host.kerberos]
    way += ["-i", str(Path(host.key).expanduser()), "-oIdentitiesOnly=yes"] if host.key else []
    return ["ssh", *config, *way, *_NOT_FOR_US, *options, "--", re.sub(r"[\[\]]", "", match[1])]


def by_hand(host: Host) -> str:
    """Returns the `ssh` command that a message tells the user to type."""
    return " ".join(word for word in ssh_command(host) if word not in ("--", *_NOT_FOR_US))


@dataclass(frozen=True)
class Settings:
    host: Host
    values: dict[str, list[str]]

    def one(self, name: str) -> str:
        value = self.values.get(name, [""])[0]
        return "" if value == "none" else value

    def expanded(self, text: str) -> str:
        tokens = {"h": "hostname", "p": "port", "r": "user", "n": "host"}
        known = {token: self.one(name) for token, name in tokens.items()} | {"%": "%", "d": str(Path.home())}
        return re.sub(r"%(.)", lambda match: known.get(match[1], match[0]), text)

    def key_files(self) -> list[Path]:
        paths = (Path(self.expanded(text)).expanduser() for text in self.values.get("identityfile", []))
        return [path for path in paths if path.is_file()]

    def known_hosts_files(self) -> list[Path]:
        # `ssh -G` joins the paths with spaces, and doesn't quote those that hold one.
        lists = f"{self.one('userknownhostsfile')} {self.one('globalknownhostsfile')}".strip()
        paths = (Path(self.expanded(text)).expanduser() for text in re.split(r" (?=[/~%])", lists))
        return [path for path in paths if path.is_file()]

    @property
    def probe_interval_s(self) -> int:
        """How often a host is asked whether it is still there. The user's own setting counts if it is shorter."""
        return min(int(self.one("serveraliveinterval") or 0) or _PROBE_INTERVAL_S, _PROBE_INTERVAL_S)

    @property
    def place(self) -> str:
        """This is the same for every name of one account on one machine."""
        words = "\0".join(self.one(name) for name in ("user", "hostname", "port"))
        return hashlib.sha256(words.encode()).hexdigest()[:12]

    @property
    def jump(self) -> Host | None:
        """This is the last host on the way."""
        earlier, _, last = self.one("proxyjump").rpartition(",")
        return Host(last.removeprefix("ssh://"), jump=earlier or None) if last else None

    @cached_property
    def known_hosts_rows(self) -> list[list[str]]:
        """These are the words of each line that OpenSSH would apply, hashed names and patterns included."""
        rows = []
        for file in self.known_hosts_files():
            command = ["ssh-keygen", "-F", self.host_key_name, "-f", str(file)]
            found = subprocess.run(command, capture_output=True, text=True, check=False).stdout
            rows += [line.split() for line in found.splitlines() if not line.startswith("#")]
        return rows

    @property
    def host_key_name(self) -> str:
        host, port = self.one("hostname"), self.one("port")
        return self.one("hostkeyalias") or (host if port == "22" else f"[{host}]:{port}")


def resolve(host: Host) -> Settings:
    try:
        done = subprocess.run(
            ssh_command(host, "-G"), stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False
        )
    except FileNotFoundError:
        raise GpuyardError("The `ssh` command is missing.", "Install OpenSSH's client.") from None
    if done.returncode:
        raise GpuyardError(f"ssh can't read its settings for {host.address}: {done.stderr.strip()}", "Mend them.")
    values: dict[str, list[str]] = {}
    for line in done.stdout.splitlines():
        name, _, value = line.partition(" ")
        values.setdefault(name, []).append(value)
    return Settings(host, values)

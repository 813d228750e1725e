"""Why a login failed, in the same words whichever transport tried it."""

from gpuyard.remote.ssh_config import Settings, by_hand
from gpuyard.remote.transport import UnreachableError


def unknown_host_key(settings: Settings) -> UnreachableError:
    cause = f"The host key of {settings.host.address} is not in your known_hosts."
    return UnreachableError(cause, f"Run `{by_hand(settings.host)}` once, and accept the key if the site publishes it.")


def changed_host_key(settings: Settings) -> UnreachableError:
    cause = f"The host key of {settings.host.address} is not the one in your known_hosts."
    fix = (
        f"If the site has changed it, run `ssh-keygen -R '{settings.host_key_name}'`, then `{by_hand(settings.host)}`."
    )
    return UnreachableError(cause, fix)


def refused(settings: Settings) -> UnreachableError:
    cause = f"{settings.host.address} refused the login of {settings.one('user')}. It was not tried again."
    first = "Run `kinit`, or" if settings.host.kerberos else "Check the user name and your key, or"
    return UnreachableError(cause, f"{first} run `gpuyard login` to type a password or a one-time code.")


def no_answer(settings: Settings, reason: object) -> UnreachableError:
    cause = f"{settings.host.address} does not answer: {reason}."
    return UnreachableError(cause, f"Check your network or VPN, and try `{by_hand(settings.host)}`.")


def no_session(address: str) -> UnreachableError:
    cause = f"{address} allows no more sessions on the connection, and other commands have held them for a minute."
    return UnreachableError(cause, "Leave your `gpuyard shell` or your `ssh` there, or wait for those to end.")

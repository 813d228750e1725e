"""Comparing a server with its live Deployment, so that a default of ours reaches a pod only with its owner's change."""

from dataclasses import replace
from typing import Any

from gpuyard.backends.kubernetes import conforming, container, format_1, manifests, names
from gpuyard.backends.kubernetes.conforming import Demands
from gpuyard.backends.kubernetes.kubectl import KubernetesObject
from gpuyard.backends.kubernetes.objects import Known, Manifest
from gpuyard.plan.model import Server

_KNOWN_LATER = ("image", manifests.SECRET_VERSION)
_COMPARED_WHOLE = ("requests", "limits", "nodeSelector")


def main_of(deployment: Manifest) -> Manifest:
    main: Manifest = deployment["spec"]["template"]["spec"]["containers"][0]
    return main


def as_it_runs(
    server: Server, known: Known, live: KubernetesObject, demands: Demands, version: object
) -> Manifest | None:
    """Returns its Deployment with the defaults that the live one has, or None if its owner has changed the pod."""
    drains = "sleep" in main_of(live).get("lifecycle", {}).get("preStop", {})
    had = replace(demands, is_restricted=conforming.has_been_restricted(live["spec"]["template"]["spec"]))
    kept = conforming.fit(manifests.deployment(server, known, version, drains=drains), had)
    keep_our_programs(server, kept, live)
    return kept if _is_same(live["spec"]["template"], kept["spec"]["template"]) else None


def keep_our_programs(server: Server, wanted: Manifest, live: KubernetesObject) -> None:
    """A command that differs from today's only in our own programs must restart nothing."""
    command = main_of(live).get("command")
    if command and container.idle_timeout(server):
        is_unedited = command[-1] == container.stamp(server, command[:-1]) or command == format_1.idle_command(server)
        main_of(wanted).update({"command": command} if is_unedited else {})
    ours, theirs = (_guard_in(each) for each in (wanted, live))
    if ours and theirs and ours["command"][3:] == theirs["command"][3:]:
        ours["command"] = theirs["command"]


def _guard_in(deployment: Manifest) -> Manifest | None:
    first = deployment["spec"]["template"]["spec"].get("initContainers", ())
    return next((each for each in first if each["name"] == names.GUARD and each.get("command")), None)


def _is_same(live: Any, wanted: Any, key: str = "") -> bool:
    """The API server adds fields of its own."""
    if isinstance(wanted, dict) and key not in _COMPARED_WHOLE:
        compared = {name: value for name, value in wanted.items() if name not in _KNOWN_LATER}
        return all(_is_same((live or {}).get(name), value, name) for name, value in compared.items())
    if isinstance(wanted, list):
        return len(live or ()) == len(wanted) and all(map(_is_same, live, wanted))
    return bool(live == wanted or (live is None and not wanted))

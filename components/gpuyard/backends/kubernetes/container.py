"""A container's variables and resources, and a server's command and probes."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gpuyard import shell
from gpuyard.backends.kubernetes import code, names
from gpuyard.backends.kubernetes.cluster import KubernetesCluster
from gpuyard.backends.kubernetes.quantities import cpus_as_stored, quantity
from gpuyard.execution import in_container
from gpuyard.execution.servers import OPEN_NOTEBOOK, SERVICE_TOKEN, secret_names
from gpuyard.plan.model import AnyWorkload, Server
from gpuyard.plan.short_hash import short_hash
from gpuyard.spec.workloads import Notebook, Service

POD_AGENT = Path(__file__).with_name("pod_agent.py")
NO_GPUS = {"name": "NVIDIA_VISIBLE_DEVICES", "value": "void"}
_TOKEN_GUARD = Path(__file__).with_name("token_guard.py")
GUARD_PORT = 18480
DEFAULT_WORKDIR = "/workspace"

# An image's own Jupyter settings can turn the token off. Such a pod never gets traffic.
_TOKEN_PROBE = f"""\
import http.client, sys
jupyter = http.client.HTTPConnection("127.0.0.1", int(sys.argv[1]), timeout=4)
try:
    jupyter.request("GET", "/api/kernels")
    is_open = jupyter.getresponse().status == 200
except OSError:
    sys.exit("Jupyter is not listening yet")
sys.exit("{OPEN_NOTEBOOK}" if is_open else 0)
"""


def literal(text: str) -> str:
    """Kubernetes expands `$(NAME)` and halves `$$` in commands and variables."""
    return re.sub(r"\$(?=[$(]|\Z)", "$$", text)


def agent(*arguments: str) -> list[str]:
    """The command that runs pod_agent.py."""
    return ["python3", "-c", POD_AGENT.read_text(), *arguments]


@dataclass(frozen=True)
class Environment:
    declared: list[dict[str, Any]]
    """These are in the order and the form in which the pod's spec holds them."""
    late: dict[str, str]
    """These refer to the image's own variables, which only a shell in the container can see."""


def environment(workload: AnyWorkload, given: Mapping[str, dict[str, Any]] | None = None) -> Environment:
    """`given` are gpuyard's own variables, each with a `value` or a `valueFrom`. The workload's can refer to them."""
    env, declared = dict(workload.env), dict(given or {})
    late: dict[str, str] = {}
    if workload.spec.code:
        declared["CODE_DIR"] = {"value": code.FOLDER}
    if not workload.request.gpus:
        # NGC images set this to `all`, which shows every GPU of the node to a pod that holds none.
        env["NVIDIA_VISIBLE_DEVICES"] = "void"
    for name in secret_names(workload):
        declared[name] = {"valueFrom": {"secretKeyRef": {"name": names.secret_name(workload), "key": name}}}
    for name in shell.in_export_order(env):
        referred = shell.references(env[name])
        if referred - declared.keys() or referred & late.keys() or (referred and name in declared):
            late[name] = env[name]
            continue
        parts = shell.value_parts(env[name])
        value = "".join(f"$({part.name})" if isinstance(part, shell.Variable) else literal(part) for part in parts)
        declared[name] = {"value": value or None}
    return Environment([{"name": name, **source} for name, source in declared.items()], late)


def idle_timeout(server: Server) -> int | None:
    return server.spec.idle_timeout if isinstance(server.spec, Notebook) else None


def script(server: Server) -> str | None:
    """The shell that it runs, or None where the image's own entry point is started."""
    if server.spec.run or server.spec.args is not None or not isinstance(server.spec, Notebook):
        return server.spec.run and in_container.runnable(server.spec.run)
    if not idle_timeout(server):
        return f"exec jupyter lab --ip=0.0.0.0 --port={server.spec.port} --no-browser --allow-root"
    name = names.object_name(server)
    lines = [
        'export GPUYARD_LIVE="$(mktemp -d)"',
        in_container.jupyter(idle_timeout(server), port=server.spec.port),
        f'[ ! -e "$GPUYARD_LIVE/idle" ] || exec {shell.join(agent("stop", name, names.power_name(name)))}',
    ]
    return "\n".join(lines)


def storage_path(server: Server) -> str | None:
    return (server.spec.workdir or DEFAULT_WORKDIR) if server.spec.storage else None


def _workdir(server: Server) -> str | None:
    # What is saved in the copy of the code goes with the pod, so a notebook starts on its volume.
    keeps_files = isinstance(server.spec, Notebook) and server.spec.storage
    return server.spec.workdir or (code.FOLDER if server.spec.code and not keeps_files else storage_path(server))


def command(server: Server) -> list[str]:
    """The command as the pod's spec holds it. It is empty where the image's own entry point is started."""
    if not (run := script(server)):
        return []
    text = "\n".join([*shell.exports(environment(server).late), run])
    if not idle_timeout(server):
        return [literal(word) for word in (*shell.RUN_SCRIPT, text)]
    words = [literal(word) for word in ("/bin/sh", "-c", in_container.supervisor(), text, "0")]
    return [*words, stamp(server, words)]


def stamp(server: Server, words: Sequence[str]) -> str:
    """This ends a command that holds our programs. It shows later that the command is unedited, and for these keys."""
    keys = [names.object_name(server), environment(server).late, idle_timeout(server), server.spec.port]
    return f"gpuyard-{short_hash(keys, words)}"


def container(server: Server, image: object) -> dict[str, Any]:
    return {
        "name": names.CONTAINER,
        "image": image,
        "command": command(server),
        "args": [literal(word) for word in server.spec.args or ()],
        "workingDir": _workdir(server),
        "env": environment(server).declared,
        "ports": [{"name": "http", "containerPort": server.spec.port}],
        "resources": {"requests": amounts(server), "limits": amounts(server)},
        **_probes(server),
    }


def amounts(workload: AnyWorkload) -> dict[str, str]:
    """A token's guard has its part of the workload's CPUs and memory, so that the pod keeps to the site's ratio."""
    request, found, (cpus, memory) = workload.request, {}, guards_part(workload)
    if request.cpus:
        found["cpu"] = cpus_as_stored(request.cpus - cpus)
    if request.memory_mib:
        found["memory"] = quantity(request.memory_mib - memory)
    if request.gpus:
        found[workload.on(KubernetesCluster).resource_of(request.gpu_model)] = str(request.gpus)
    return found


def guards_part(workload: AnyWorkload) -> tuple[float, int]:
    request = workload.request
    has_guard = getattr(workload.spec, "token", False)
    return (
        (min(0.2, round((request.cpus or 1) / 2, 3)), min(64, (request.memory_mib or 128) // 2))
        if has_guard
        else (0, 0)
    )


def guard(server: Server, image: object) -> dict[str, Any]:
    """It starts before the service and ends after it, as an init container that is always restarted."""
    cpus, memory = guards_part(server)
    own, port = {"cpu": cpus_as_stored(cpus), "memory": quantity(memory)}, GUARD_PORT + (server.spec.port == GUARD_PORT)
    source = {"secretKeyRef": {"name": names.secret_name(server), "key": SERVICE_TOKEN}}
    return {
        "name": names.GUARD,
        "image": server.on(KubernetesCluster).helper_image or image,
        "restartPolicy": "Always",
        "command": ["python3", "-c", literal(_TOKEN_GUARD.read_text()), str(port), str(server.spec.port)],
        "env": [{"name": SERVICE_TOKEN, "valueFrom": source}, NO_GPUS],
        "ports": [{"name": names.GUARD, "containerPort": port}],
        "resources": {"requests": own, "limits": own},
        "startupProbe": {"tcpSocket": {"port": port}, "periodSeconds": 1, "failureThreshold": 120},
        "terminationMessagePolicy": "FallbackToLogsOnError",
    }


def _probes(server: Server) -> dict[str, Any]:
    spec = server.spec
    if isinstance(spec, Service):
        test = {"httpGet": {"path": spec.ready, "port": "http"}} if spec.ready else {"tcpSocket": {"port": "http"}}
        return {"readinessProbe": {**test, "periodSeconds": 2, "timeoutSeconds": 5, "failureThreshold": 5}}
    probe = {"command": ["python3", "-c", _TOKEN_PROBE, str(spec.port)]}
    return {"startupProbe": {"exec": probe, "periodSeconds": 2, "timeoutSeconds": 10, "failureThreshold": 900}}

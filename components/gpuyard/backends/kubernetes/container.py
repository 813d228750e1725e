"""A server's container: its command, variables, resources and probes."""

import re
from dataclasses import dataclass
from typing import Any

from gpuyard import shell
from gpuyard.backends.kubernetes import names
from gpuyard.plan.model import Server
from gpuyard.spec.workloads import Notebook, Service

DEFAULT_WORKDIR = "/workspace"
OPEN_NOTEBOOK = "Jupyter answers without its token"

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


@dataclass(frozen=True)
class Environment:
    declared: dict[str, str]
    """In order, as the pod's spec holds them."""
    late: dict[str, str]
    """Those that refer to the image's own variables, which only a shell in the container can see."""


def secret_names(server: Server) -> list[str]:
    token = [names.TOKEN_VARIABLE] if isinstance(server.spec, Notebook) else []
    return sorted({*server.spec.secrets, *token})


def environment(server: Server) -> Environment:
    env = dict(server.env)
    if not server.request.gpus:
        # NGC images set this to `all`, which shows every GPU of the node to a pod that holds none.
        env["NVIDIA_VISIBLE_DEVICES"] = "void"
    found = Environment({}, {})
    for name in shell.in_export_order(env):
        if shell.references(env[name]) - {*found.declared, *secret_names(server)}:
            found.late[name] = env[name]
            continue
        parts = shell.value_parts(env[name])
        found.declared[name] = "".join(
            f"$({part.name})" if isinstance(part, shell.Variable) else literal(part) for part in parts
        )
    return found


def script(server: Server) -> str | None:
    """None where the image's own entry point is started."""
    if server.spec.run or server.spec.args is not None or not isinstance(server.spec, Notebook):
        return server.spec.run
    return f"exec jupyter lab --ip=0.0.0.0 --port={server.spec.port} --no-browser --allow-root"


def workdir(server: Server) -> str | None:
    return server.spec.workdir or (DEFAULT_WORKDIR if server.spec.storage else None)


def container(server: Server, image: object, volume_mounts: list[dict[str, Any]]) -> dict[str, Any]:
    env = environment(server)
    secret = names.object_name(server)
    run = script(server)
    command = [*shell.RUN_SCRIPT, "\n".join([*shell.exports(env.late), run])] if run else []
    return {
        "name": names.CONTAINER,
        "image": image,
        "command": [literal(word) for word in command],
        "args": [literal(word) for word in server.spec.args or ()],
        "workingDir": workdir(server),
        "env": [
            *({"name": n, "valueFrom": {"secretKeyRef": {"name": secret, "key": n}}} for n in secret_names(server)),
            *({"name": name, "value": value or None} for name, value in env.declared.items()),
        ],
        "ports": [{"name": "http", "containerPort": server.spec.port}],
        "resources": {"requests": _amounts(server), "limits": _amounts(server)},
        "volumeMounts": volume_mounts,
        **_probes(server),
    }


def _amounts(server: Server) -> dict[str, str]:
    """In the form that the API server gives back, so that a refresh finds no difference."""
    request, amounts = server.request, {}
    if request.cpus:
        millis = round(request.cpus * 1000)
        amounts["cpu"] = f"{millis}m" if millis % 1000 else str(millis // 1000)
    if request.memory_mib:
        amounts["memory"] = quantity(request.memory_mib)
    if request.gpus:
        amounts[server.cluster.spec.gpu_resource] = str(request.gpus)
    return amounts


def quantity(mib: int) -> str:
    unit, size = next(pair for pair in (("Ti", 1024**2), ("Gi", 1024), ("Mi", 1)) if mib % pair[1] == 0)
    return f"{mib // size}{unit}"


def _probes(server: Server) -> dict[str, Any]:
    spec = server.spec
    if isinstance(spec, Service):
        test = {"httpGet": {"path": spec.ready, "port": "http"}} if spec.ready else {"tcpSocket": {"port": "http"}}
        return {"readinessProbe": {**test, "periodSeconds": 2, "timeoutSeconds": 5, "failureThreshold": 5}}
    probe = {"command": ["python3", "-c", _TOKEN_PROBE, str(spec.port)]}
    return {"startupProbe": {"exec": probe, "periodSeconds": 2, "timeoutSeconds": 10, "failureThreshold": 900}}

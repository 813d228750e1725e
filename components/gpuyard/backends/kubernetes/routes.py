"""The objects that route traffic to a server: its Service, and an Ingress or an HTTPRoute."""

from typing import Any

from gpuyard.backends.kubernetes import names
from gpuyard.backends.kubernetes.cluster import KubernetesCluster
from gpuyard.plan.model import Server

# By default, controllers cut uploads at 1 MB and idle websockets at 60 s. Each ignores the others' keys.
_NO_LIMITS = {
    "nginx.ingress.kubernetes.io/proxy-body-size": "0",
    "nginx.ingress.kubernetes.io/proxy-read-timeout": "86400",
    "nginx.ingress.kubernetes.io/proxy-send-timeout": "86400",
    "nginx.org/client-max-body-size": "0",
    "nginx.org/proxy-read-timeout": "86400s",
    "haproxy-ingress.github.io/timeout-tunnel": "24h",
}
_GATEWAY_API = "gateway.networking.k8s.io"


def service(server: Server) -> dict[str, Any]:
    target = names.GUARD if getattr(server.spec, "token", False) else "http"
    port = {"name": "http", "port": server.spec.port, "targetPort": target}
    spec = {"type": "ClusterIP", "selector": names.selector(names.object_name(server)), "ports": [port]}
    return {"apiVersion": "v1", "kind": "Service", "spec": spec}


def route(server: Server) -> dict[str, Any]:
    return _http_route(server) if server.on(KubernetesCluster).ingress.gateway else _ingress(server)


def _ingress(server: Server) -> dict[str, Any]:
    settings, name, host = server.on(KubernetesCluster).ingress, names.object_name(server), names.host(server)
    annotations = _NO_LIMITS | {"nginx.org/websocket-services": name}
    if settings.issuer:
        annotations["cert-manager.io/cluster-issuer"] = settings.issuer
    if settings.secure:
        # Traefik would otherwise also answer on plain HTTP. The nginx controllers redirect by themselves.
        annotations["traefik.ingress.kubernetes.io/router.tls"] = "true"
    certificate = settings.tls_secret or (f"{name}.tls" if settings.issuer else None)
    backend = {"service": {"name": name, "port": {"number": server.spec.port}}}
    return {
        "apiVersion": "networking.k8s.io/v1",
        "kind": "Ingress",
        "metadata": {"annotations": annotations | settings.annotations},
        "spec": {
            "ingressClassName": settings.class_name,
            "tls": [{"hosts": [host], "secretName": certificate}] if settings.secure else None,
            "rules": [{"host": host, "http": {"paths": [{"path": "/", "pathType": "Prefix", "backend": backend}]}}],
        },
    }


def _http_route(server: Server) -> dict[str, Any]:
    """Defaults are spelled out: these lists are replaced whole, so a refresh would show them as changes."""
    settings = server.on(KubernetesCluster).ingress
    assert settings.gateway
    gateway = {
        "group": _GATEWAY_API,
        "kind": "Gateway",
        "name": settings.gateway.name,
        "namespace": settings.gateway.namespace,
        "sectionName": settings.gateway.listener,
    }
    backend = {"group": "", "kind": "Service", "name": names.object_name(server), "port": server.spec.port}
    rule = {
        "matches": [{"path": {"type": "PathPrefix", "value": "/"}}],
        "backendRefs": [backend | {"weight": 1}],
        "timeouts": {"request": "0s"},
    }
    return {
        "apiVersion": f"{_GATEWAY_API}/v1",
        "kind": "HTTPRoute",
        "metadata": {"annotations": settings.annotations},
        "spec": {"parentRefs": [gateway], "hostnames": [names.host(server)], "rules": [rule]},
    }

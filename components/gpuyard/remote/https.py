"""Requests that trust the system's authorities, among which a campus has put its own."""

import ssl
from typing import Any

import requests
import truststore
from requests.adapters import HTTPAdapter


class _SystemTrust(HTTPAdapter):
    def build_connection_pool_key_attributes(self, request: Any, verify: Any, cert: Any = None) -> Any:
        host, pool = super().build_connection_pool_key_attributes(request, verify, cert)
        return host, (
            pool | {"ssl_context": truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)} if verify is not False else pool
        )


def session() -> requests.Session:
    (made := requests.Session()).mount("https://", _SystemTrust())
    return made

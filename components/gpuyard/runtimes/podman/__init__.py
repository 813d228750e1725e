"""Rootless Podman, on hosts that have no scheduler."""

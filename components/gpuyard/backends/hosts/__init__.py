"""Machines that are reached over SSH and have rootless Podman, and no scheduler."""

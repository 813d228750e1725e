"""An image in a host's own Podman store."""

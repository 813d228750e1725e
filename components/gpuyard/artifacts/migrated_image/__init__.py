"""An image in podman-hpc's shared store."""

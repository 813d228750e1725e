"""podman-hpc is Podman whose images are migrated to a store that compute nodes share."""

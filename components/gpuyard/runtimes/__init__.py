"""One folder for each container runtime."""

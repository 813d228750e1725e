"""A workload's `code` folder on a cluster."""

"""No container: a batch job runs the node's own programs."""

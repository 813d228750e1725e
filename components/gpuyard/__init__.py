"""GPU work on shared clusters, from one stack file."""

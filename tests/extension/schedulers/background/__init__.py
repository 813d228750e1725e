"""A scheduler with no queue, which starts each job at once on the login node."""

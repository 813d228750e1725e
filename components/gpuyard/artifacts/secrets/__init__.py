"""A private file of a workload's secrets, which stays while a run may need it."""

"""No container: a job on a host is a group of the user's own processes."""

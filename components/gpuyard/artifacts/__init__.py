"""One folder for each kind of thing that is put on a cluster for a workload."""

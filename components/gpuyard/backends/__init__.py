"""One folder for each kind of cluster: each renders its workloads and controls them."""

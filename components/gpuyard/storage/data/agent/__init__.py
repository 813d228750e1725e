"""These run on the cluster, in a Python that may be as old as 3.6, and import only its library and each other."""

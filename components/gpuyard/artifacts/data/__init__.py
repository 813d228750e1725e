"""A data set or a model on a cluster."""

"""The Pulumi resources of a Kubernetes namespace."""

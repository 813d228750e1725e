"""The Pulumi plugin `pulumi-resource-gpuyard`."""

"""The CrossGuard pack: `pulumi preview --policy-pack policies`."""

from gpuyard.policy.pack import serve

serve()

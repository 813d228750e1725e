"""The Pulumi program: declares what the selected stack's file describes."""

from gpuyard.resources import declare_stack

declare_stack()

"""A plan as Pulumi resources, and the program that declares a stack file."""

from gpuyard.resources.program import declare_stack

__all__ = ["declare_stack"]

"""The Pulumi components, and the program that declares a stack file with them."""

from gpuyard.resources.image import Image
from gpuyard.resources.job import Job
from gpuyard.resources.program import declare_stack
from gpuyard.resources.server import Notebook, Service

__all__ = ["Image", "Job", "Notebook", "Service", "declare_stack"]

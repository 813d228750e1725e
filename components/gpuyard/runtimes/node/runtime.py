"""The runtime of a batch job that has no image."""

from gpuyard.interfaces.runtime import Runtime


class Node(Runtime):
    programs = ()

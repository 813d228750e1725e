"""The Python API. Import its names from `gpuyard`: these modules may move."""

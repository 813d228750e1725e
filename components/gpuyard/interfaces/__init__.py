"""The interfaces of all that varies. `gpuyard.kinds` lists their implementations."""

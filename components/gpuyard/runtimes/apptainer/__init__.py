"""Apptainer and Singularity, which run SIFs."""

"""Slurm and PBS scripts as a stack file. A script is only read, never run."""

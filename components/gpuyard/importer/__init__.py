"""Converts Slurm and PBS scripts to a stack file. A script is only read, never run."""

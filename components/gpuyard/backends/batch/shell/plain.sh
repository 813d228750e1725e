# shellcheck shell=bash
# The command starts once, beside this shell, so that it can have an srun or an mpirun of its own.

gpuyard_export_variables() { :; }
gpuyard_export_ranks() { :; }

gpuyard_start_tasks() { gpuyard_run_task 0 0; }

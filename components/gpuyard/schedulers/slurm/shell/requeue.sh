# shellcheck shell=bash

# The script's --signal directive has arranged it already.
gpuyard_arrange_warning() { :; }

# The last point's own id is the array's, and would stand for all of its points.
gpuyard_queue_again() { scontrol requeue "$gpuyard_run_id${SLURM_ARRAY_TASK_ID:+_$SLURM_ARRAY_TASK_ID}"; }

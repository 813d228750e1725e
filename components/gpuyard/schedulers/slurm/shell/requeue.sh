# shellcheck shell=bash

# The script's --signal directive has arranged it already.
gpuyard_arrange_warning() { :; }

gpuyard_queue_again() { scontrol requeue "$SLURM_JOB_ID"; }

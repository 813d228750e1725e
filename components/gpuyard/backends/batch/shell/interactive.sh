# shellcheck shell=bash
# `gpuyard shell` and `gpuyard exec` are in their allocation already, and are no runs to keep notes of.

gpuyard_note() { :; }
gpuyard_announce() { :; }
gpuyard_begin_attempt() { :; }
gpuyard_stop_measuring() { :; }
gpuyard_run_tasks() { gpuyard_run_task 0 0; }
gpuyard_run_and_wait() (gpuyard_work)
# shellcheck disable=SC2016 # The container's shell expands these.
gpuyard_inside='exec "$(command -v bash || echo sh)" -ec "$0"'

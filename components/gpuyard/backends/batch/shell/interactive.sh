# shellcheck shell=bash
# `gpuyard shell` and `gpuyard exec` are in their allocation already, and are no runs to keep notes of.

gpuyard_note() { :; }
gpuyard_announce() { :; }
gpuyard_run_and_wait() { gpuyard_run_task 0 0; }

# shellcheck shell=bash
# `gpuyard preflight` looks from the login node, in no allocation.

gpuyard_identify_run() { RUN_ID=preflight RESTART_COUNT=0 MASTER_PORT=20000 gpuyard_hosts=(localhost); }

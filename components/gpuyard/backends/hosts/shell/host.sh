# shellcheck shell=bash

export MASTER_ADDR=${gpuyard_addresses[0]} RESTART_COUNT=0
gpuyard_export_ranks "$gpuyard_rank"
# The container's own shell gets these functions as text.
gpuyard_supervisor="$(declare -f gpuyard_export_ranks gpuyard_supervise gpuyard_stop_tasks gpuyard_programs_of)
gpuyard_supervise \"\$0\" \"\$1\""

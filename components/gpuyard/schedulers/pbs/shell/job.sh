# shellcheck shell=bash

gpuyard_identify_run() {
    RUN_ID=${GPUYARD_FIRST_ID:-${PBS_ARRAY_ID:-$PBS_JOBID}} RESTART_COUNT=${GPUYARD_RESTARTS:-0}
    gpuyard_array_index=${PBS_ARRAY_INDEX:-0} gpuyard_hosts=("$(uname -n)")
    MASTER_PORT=$((20000 + (${PBS_JOBID%%[!0-9]*} * 101 + gpuyard_array_index) % 10000))
    ((gpuyard_nodes == 1)) || mapfile -t gpuyard_hosts <<<"$(awk '!seen[$0]++' "$PBS_NODEFILE")"
    # Where nodes have homes of their own, `~` means the login node's, as it does for `up` and `fetch`.
    [ ! -d "${PBS_O_HOME:-}" ] || HOME=$PBS_O_HOME
    # PBS would give each task all of the node's threads.
    [ -z "${gpuyard_threads_per_task:-}" ] || export OMP_NUM_THREADS=$gpuyard_threads_per_task
}

gpuyard_start_tasks() { if ((gpuyard_tasks == 1)); then gpuyard_run_task 0 0; else gpuyard_start_many_tasks; fi; }

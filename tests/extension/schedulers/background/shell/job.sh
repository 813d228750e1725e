# shellcheck shell=bash

gpuyard_identify_run() { RUN_ID=$$ RESTART_COUNT=0 MASTER_PORT=$((20000 + $$ % 10000)) gpuyard_hosts=("$(uname -n)"); }

gpuyard_start_tasks() {
    set +e
    renice -n "$gpuyard_niceness" -p "$BASHPID" >/dev/null
    gpuyard_run_task 0 0
}

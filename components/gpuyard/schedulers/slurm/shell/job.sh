# shellcheck shell=bash

gpuyard_identify_run() {
    RUN_ID=${SLURM_ARRAY_JOB_ID:-$SLURM_JOB_ID} RESTART_COUNT=${SLURM_RESTART_COUNT:-0}
    MASTER_PORT=$((20000 + SLURM_JOB_ID % 10000)) gpuyard_array_index=${SLURM_ARRAY_TASK_ID:-0}
    gpuyard_points_in_run=${gpuyard_has_points:+$SLURM_ARRAY_TASK_COUNT}
    mapfile -t gpuyard_hosts <<<"$(scontrol show hostnames "$SLURM_JOB_NODELIST")"
}

# gpuyard_srun FUNCTION... Since Slurm 22.05, srun may not inherit the job's --cpus-per-task.
gpuyard_srun() {
    # shellcheck disable=SC2016 # Each task's shell expands these.
    exec ${gpuyard_limit:+timeout "$gpuyard_limit"} srun --export=ALL --kill-on-bad-exit=1 ${gpuyard_cpus_per_task:+"--cpus-per-task=$gpuyard_cpus_per_task"} bash -c \
        '. "$GPUYARD_LIVE/task" "$@" "$SLURM_NODEID" "$SLURM_LOCALID"' task "$@"
}

gpuyard_start_tasks() { gpuyard_srun ${gpuyard_scratch:+gpuyard_saving_if_stopped} gpuyard_run_task; }

# shellcheck shell=bash

# A job that is cancelled or out of time can start no step, so then each other node's last task saves its scratch.
gpuyard_saving_if_stopped() {
    local status
    "$@"
    status=$?
    ((NODE_RANK)) && echo >>"$SCRATCHDIR/tmp/.ended" || return "$status"
    if [ -n "${gpuyard_was_stopped:-}" ] && (($(wc -l <"$SCRATCHDIR/tmp/.ended") == gpuyard_tasks / gpuyard_nodes)); then
        mkdir "$SCRATCHDIR/tmp/.saving" && gpuyard_save_scratch "$NODE_RANK" && echo >"$GPUYARD_LIVE/saved.$NODE_RANK"
    fi
    return "$status"
}

gpuyard_save_other_nodes() {
    # shellcheck disable=SC2016 # Each node's shell expands it.
    (($(cat "$GPUYARD_LIVE"/saved.* 2>/dev/null | wc -l) == gpuyard_nodes - 1)) ||
        srun --export=ALL --overlap --mem=0 --ntasks="$gpuyard_nodes" --ntasks-per-node=1 \
            bash -c '. "$GPUYARD_LIVE/task" gpuyard_save_scratch "$SLURM_NODEID"'
}

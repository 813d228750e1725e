# shellcheck shell=bash
# The path is taken now, before the script changes its folder.
gpuyard_script=$(readlink -f "$0")

# PBS itself gives no warning.
gpuyard_arrange_warning() {
    local left=$((gpuyard_time - gpuyard_warn_before - SECONDS))
    (sleep $((left > 1 ? left : 1)) && kill -USR2 $$) >/dev/null 2>&1 &
    gpuyard_timer=$!
}

# A user can't rerun a PBS job, so each restart is a new one.
gpuyard_queue_again() {
    local next variables=GPUYARD_TAG=$gpuyard_tag,GPUYARD_FIRST_ID=$RUN_ID,GPUYARD_RESTARTS=$((RESTART_COUNT + 1))
    next=$(PATH=$PATH:${PBS_EXEC:-/opt/pbs}/bin qsub -v "$variables" "$gpuyard_script") &&
        gpuyard_note "restart.$RESTART_COUNT" "$next"
}

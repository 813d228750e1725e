# shellcheck shell=bash
# The user's script is our shell's own child, and so it can be given the signals that were meant for it.

gpuyard_enter_point() { :; }

gpuyard_start_tasks() {
    (($# == 0)) || gpuyard_args=("$@")
    printf %s "$gpuyard_job_script" >"$GPUYARD_LIVE/script" || exit
    exec bash -ec "$gpuyard_environment"'exec "$@"' script "${gpuyard_interpreter[@]}" "$GPUYARD_LIVE/script" "${gpuyard_args[@]}"
}

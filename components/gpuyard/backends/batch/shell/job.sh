# shellcheck shell=bash

# gpuyard_run_task NODE_RANK LOCAL_RANK is what the scheduler starts on the nodes.
gpuyard_run_task() {
    gpuyard_export_ranks "$1" "${gpuyard_per_gpu:+$2}"
    cd "$OUTPUT_DIR" || return
    [ -z "${gpuyard_scratch:-}" ] || gpuyard_use_scratch
    [ -z "${gpuyard_restarts:-}" ] || gpuyard_start_messenger
    gpuyard_start_container
    local status=$?
    [ -z "${gpuyard_messenger:-}" ] || kill "$gpuyard_messenger" 2>/dev/null
    ((status == 0 || gpuyard_tasks == 1)) || echo "$status $NODE_RANK $(uname -n)" >>"$GPUYARD_LIVE/failure"
    return "$status"
}

gpuyard_on_term() {
    trap '' TERM
    exit 143
}

# This runs however the script ends.
gpuyard_finish() {
    local status=$?
    set +e
    trap '' TERM USR2
    [ -z "${gpuyard_timer:-}" ] || { pkill -P "$gpuyard_timer"; kill "$gpuyard_timer"; } 2>/dev/null
    # The tasks get a moment to end before their files are copied, and before the end of this script kills them.
    for _ in 1 2 3 4; do ! kill -0 "${gpuyard_pid:-}" 2>/dev/null || sleep 1; done
    [ -z "${gpuyard_scratch:-}" ] || gpuyard_save_all_scratch || ((status)) || status=1
    (eval "${gpuyard_teardown:-}")
    [ ! -e "$GPUYARD_LIVE/idle" ] || gpuyard_note stopped
    rm -rf "$GPUYARD_LIVE"
    { [ -n "${gpuyard_again:-}" ] && gpuyard_queue_again; } || gpuyard_note_exit "$status"
    exit "$status"
}

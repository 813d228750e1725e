# shellcheck shell=bash

gpuyard_run_and_wait() {
    local name status=0
    # A task's shell on another node reads our values and functions from this file.
    {
        declare -p "${!gpuyard_@}"
        compgen -A function gpuyard_ | while IFS= read -r name; do declare -f "$name"; done
        echo '"$@"'
    } >"$GPUYARD_LIVE/task"
    [ -z "${gpuyard_restarts:-}" ] || gpuyard_expect_warning
    [ -z "${gpuyard_mail_to:-}" ] || gpuyard_mail_address
    # The tasks are in the background, so that a signal is handled when it comes.
    gpuyard_start_tasks &
    gpuyard_pid=$!
    while kill -0 "$gpuyard_pid" 2>/dev/null; do wait "$gpuyard_pid" || true; done
    wait "$gpuyard_pid" || status=$?
    [ ! -s "$GPUYARD_LIVE/failure" ] || gpuyard_exit_as_first_failure
    exit "$status"
}

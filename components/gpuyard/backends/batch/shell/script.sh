# shellcheck shell=bash
# The user's script is this shell's own child, and so it can be given the signals that were meant for it.

(($# == 0)) || gpuyard_args=("$@")
gpuyard_enter_point() { :; }

gpuyard_start_tasks() {
    set +eu
    printf %s "$gpuyard_job_script" >"$GPUYARD_LIVE/script" || exit
    exec bash -ec "$gpuyard_environment"'exec "$@"' script "${gpuyard_interpreter[@]}" "$GPUYARD_LIVE/script" "${gpuyard_args[@]}"
}

gpuyard_pass_on() { kill -s "$1" "${gpuyard_pid:-}" 2>/dev/null || true; }

for gpuyard_name in HUP USR1 USR2 URG XCPU ALRM; do
    # shellcheck disable=SC2064 # The name is meant to be filled in now.
    trap "gpuyard_pass_on $gpuyard_name" "$gpuyard_name"
done
# Unless it asked for TERM as a warning, that signal reaches the script from the scheduler itself.
[ -z "${gpuyard_warned_by_term:-}" ] || gpuyard_on_term() { gpuyard_pass_on TERM; }

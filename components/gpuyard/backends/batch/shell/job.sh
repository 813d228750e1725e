# shellcheck shell=bash

# Only a job with an image or with `clean_env` has the piece that does these.
gpuyard_note_login() { :; }
gpuyard_note_tools() { :; }
gpuyard_drop_login() { :; }

# gpuyard_run_task NODE_RANK LOCAL_RANK is what the scheduler starts on the nodes.
gpuyard_run_task() {
    # The scheduler sends TERM to every process. Each of our shells waits until the user's programs have dealt with it.
    trap gpuyard_was_stopped=yes TERM
    gpuyard_export_ranks "$1" "${gpuyard_per_gpu:+$2}"
    cd "$OUTPUT_DIR" || return
    [ -z "${gpuyard_scratch:-}" ] || gpuyard_use_scratch
    [ -z "${gpuyard_has_data:-}" ] || gpuyard_stage_data || return
    [ -z "${gpuyard_restarts:-}" ] || gpuyard_start_messenger
    (($1 == 0 || $2 > 0)) || gpuyard_sample_this_node "$1"
    gpuyard_start_container
    local status=$?
    (($1 == 0)) || gpuyard_stop_sampler
    [ -z "${gpuyard_messenger:-}" ] || kill "$gpuyard_messenger" 2>/dev/null
    ((status == 0 || gpuyard_tasks == 1)) || echo "$status $NODE_RANK $(uname -n)" >>"$GPUYARD_LIVE/failure"
    return "$status"
}

gpuyard_sample_this_node() { gpuyard_start_sampler "$BASHPID" "$1" "${CUDA_VISIBLE_DEVICES:-${ROCR_VISIBLE_DEVICES:-}}"; }

# A container's first shell runs this, with the command in $0. It stays, since a runtime passes on to it a TERM that
# the user's program has had already.
# shellcheck disable=SC2016
gpuyard_inside='trap : TERM; "$(command -v bash || echo sh)" -ec "trap \"exit 143\" TERM; $0"; exit $?'

# This runs in a shell of its own, so nothing that `setup` does can keep the run's end from being dealt with.
gpuyard_work() {
    trap gpuyard_save_surroundings EXIT
    trap : HUP USR1 USR2 URG XCPU ALRM
    trap 'gpuyard_await; exit 143' TERM
    set -e
    eval "${gpuyard_setup:-}"
    set +aeufCx +o pipefail
    IFS=$' \t\n'
    gpuyard_save_surroundings
    gpuyard_each_mount gpuyard_prepare_mount
    gpuyard_run_tasks "$@"
}

# `teardown` has the variables, the functions and the folder that `setup` left.
gpuyard_save_surroundings() {
    local gpuyard_name IFS=$' \t\n'
    [ -n "${gpuyard_setup:-}" ] && [ -d "$GPUYARD_LIVE" ] || return 0
    declare -p OUTPUT_DIR ${gpuyard_scratch:+SCRATCHDIR} >|"$GPUYARD_LIVE/folders"
    [ -n "${gpuyard_teardown:-}" ] || return 0
    for gpuyard_name in $(compgen -v); do
        [[ $gpuyard_name =~ ^(BASH.*|FUNCNAME|GROUPS|DIRSTACK|PIPESTATUS|RANDOM|gpuyard_.*)$ ]] || declare -p "$gpuyard_name"
    done >|"$GPUYARD_LIVE/surroundings"
    { declare -f && printf 'cd %q\n' "$PWD"; } >>"$GPUYARD_LIVE/surroundings"
}

gpuyard_await() { while kill -0 "${gpuyard_pid:-}" 2>/dev/null; do wait "$gpuyard_pid" || true; done; }

gpuyard_on_term() {
    trap '' TERM
    gpuyard_was_stopped=yes
    exit 143
}

# The tasks get a moment to end. A handler that takes longer may be killed along with this shell, so all is saved first.
gpuyard_let_tasks_end() {
    local deadline=$((SECONDS + 4))
    while kill -0 "${gpuyard_pid:-}" 2>/dev/null && ((SECONDS < deadline)); do sleep 0.2; done
    [ -n "${gpuyard_was_stopped:-}" ] && kill -0 "${gpuyard_pid:-}" 2>/dev/null || return 0
    gpuyard_note_exit 143
    [ -z "${gpuyard_scratch:-}" ] || gpuyard_copy_this_scratch 0
    while kill -0 "$gpuyard_pid" 2>/dev/null && ((SECONDS < deadline + 20)); do sleep 0.2; done
}

# This runs however the script ends.
gpuyard_finish() {
    local status=$?
    set +e
    trap '' TERM USR2
    [ -z "${gpuyard_timer:-}" ] || { pkill -P "$gpuyard_timer"; kill "$gpuyard_timer"; } 2>/dev/null
    # shellcheck source=/dev/null
    [ ! -s "$GPUYARD_LIVE/folders" ] || . "$GPUYARD_LIVE/folders"
    gpuyard_let_tasks_end
    [ -z "${gpuyard_scratch:-}" ] || gpuyard_save_all_scratch || ((status)) || status=1
    (
        # shellcheck source=/dev/null
        . "$GPUYARD_LIVE/surroundings" 2>/dev/null
        eval "${gpuyard_teardown:-}"
    )
    [ ! -e "$GPUYARD_LIVE/idle" ] || gpuyard_note stopped
    gpuyard_note_doubts
    gpuyard_stop_measuring
    gpuyard_remove_copy
    rm -rf "$GPUYARD_LIVE"
    { [ -n "${gpuyard_again:-}" ] && gpuyard_queue_again; } || gpuyard_note_exit "$status"
    exit "$status"
}

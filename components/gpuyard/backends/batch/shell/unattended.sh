# shellcheck shell=bash

# The last attempt decides, so the notes of the one before are put aside.
gpuyard_begin_attempt() {
    local note notes=$GPUYARD_DIR/.gpuyard/runs/$gpuyard_job/$RUN_ID
    for note in {started,alive,exit,failure,doubt}${gpuyard_point:+.$gpuyard_point}; do
        ((RESTART_COUNT == 0)) || [ ! -e "$notes@$note" ] || mv "$notes@$note" "$notes@attempt.$((RESTART_COUNT - 1)).$note"
    done
    gpuyard_note_point started "$MASTER_ADDR ${gpuyard_hosts[*]:1}"
}

gpuyard_pass_on() { kill -s "$1" "${gpuyard_pid:-}" 2>/dev/null || true; }

# A signal for the script alone is meant for the user's shell.
gpuyard_pass_signals_on() {
    local name
    for name in HUP USR1 USR2 URG XCPU ALRM ${gpuyard_warned_by_term:+TERM}; do
        # shellcheck disable=SC2064 # The name is meant to be filled in now.
        trap "gpuyard_pass_on $name" "$name"
    done
}

gpuyard_run_tasks() {
    local name
    # It is `setup` that may have put `mail` within reach.
    [ -z "${gpuyard_mail_to:-}" ] || gpuyard_mail_address
    gpuyard_record_software packages gpuyard_list_packages
    # A task's shell on another node reads our values and functions from this file.
    {
        declare -p "${!gpuyard_@}"
        compgen -A function gpuyard_ | while IFS= read -r name; do declare -f "$name"; done
        echo '"$@"'
    } >"$GPUYARD_LIVE/task"
    [ -z "${gpuyard_job_script:-}" ] || gpuyard_pass_signals_on
    gpuyard_start_tasks "$@" &
    gpuyard_pid=$!
    gpuyard_await
    wait "$gpuyard_pid"
}

# A large image that is being read for its digest holds up no run.
gpuyard_stop_measuring() {
    gpuyard_stop_sampler
    [ -z "${gpuyard_again:-}" ] || gpuyard_note_point alive
    for _ in {1..30}; do kill -0 "${gpuyard_digesting:-}" 2>/dev/null && sleep 0.1 || return 0; done
    kill "$gpuyard_digesting"
}

gpuyard_run_and_wait() {
    local status=0
    export GPUYARD_SAMPLED="$GPUYARD_LIVE;"
    gpuyard_sampled=$GPUYARD_SAMPLED
    gpuyard_sample_this_node 0
    [ -z "${GPUYARD_IMAGE:-}" ] || { gpuyard_record_software digest gpuyard_image_digest >/dev/null 2>&1 & gpuyard_digesting=$!; }
    # The work is in the background, so that a signal is handled when it comes.
    gpuyard_work "$@" &
    gpuyard_pid=$!
    gpuyard_pass_signals_on
    [ -z "${gpuyard_restarts:-}" ] || gpuyard_expect_warning
    gpuyard_await
    wait "$gpuyard_pid" || status=$?
    [ ! -s "$GPUYARD_LIVE/failure" ] || gpuyard_exit_as_first_failure
    ((status)) || [ -e "$GPUYARD_LIVE/task" ] ||
        echo "\`setup\` exited, so the command never ran" | tee -a "$GPUYARD_LIVE/doubts" | sed 's/.*/gpuyard: &./' >&2
    exit "$status"
}

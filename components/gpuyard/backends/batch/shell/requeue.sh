# shellcheck shell=bash

# A warning that comes while modules load or the code is copied is kept for when the work has started.
trap gpuyard_was_warned=yes USR2

gpuyard_expect_warning() {
    trap gpuyard_warn USR2
    if [ -n "${gpuyard_was_warned:-}" ]; then gpuyard_warn; else gpuyard_arrange_warning; fi
}

# The time limit is near. This warns the tasks, gives them most of the time that is left, and queues the job again.
gpuyard_warn() {
    local deadline=$((SECONDS + gpuyard_warn_before * 3 / 4))
    echo "gpuyard: the time limit is near. Sending $gpuyard_signal." | tee "$GPUYARD_LIVE/warning" >&2
    while kill -0 "$gpuyard_pid" 2>/dev/null && ((SECONDS < deadline)); do sleep 1; done
    if ! kill -0 "$gpuyard_pid" 2>/dev/null && [ ! -e "$GPUYARD_LIVE/heard" ]; then
        # The job ended by itself.
        return 0
    elif ((RESTART_COUNT >= gpuyard_restarts)); then
        echo "gpuyard: it has been restarted $RESTART_COUNT times, so it is not queued again." >&2
    else
        gpuyard_again=yes
        exit 75
    fi
}

# This signals the processes of a task that have a handler, and fails if none has. The signal would kill the others,
# torchrun among them. A shell that catches every signal only seems to have one.
gpuyard_signal_handlers() {
    local process caught status=1
    # shellcheck disable=SC2013 # These names hold no space.
    for process in $(grep -lszx "GPUYARD_WORKER=$1" /proc/[0-9]*/environ | cut -d/ -f3); do
        caught=0x0$(sed -n 's/^SigCgt:\s*//p' "/proc/$process/status")
        ((caught >> ($(kill -l "$gpuyard_signal") - 1) & 1 && !(caught >> ($(kill -l VTALRM) - 1) & 1))) || continue
        touch "$GPUYARD_LIVE/heard" && kill -s "$gpuyard_signal" "$process" && status=0
    done
    return "$status"
}

# Beside each task, this passes the warning on. A program that is still starting gets it once it has its handler.
gpuyard_start_messenger() {
    local worker=$BASHPID
    gpuyard_first_inside="export GPUYARD_WORKER=$worker; "
    (
        until grep -qs . "$GPUYARD_LIVE/warning" && gpuyard_signal_handlers "$worker"; do
            sleep 1 && kill -0 "$worker" || exit
        done
    ) </dev/null >/dev/null 2>&1 &
    gpuyard_messenger=$!
}

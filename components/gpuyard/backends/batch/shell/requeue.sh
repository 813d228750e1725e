# shellcheck shell=bash

gpuyard_expect_warning() {
    trap gpuyard_warn USR2
    gpuyard_arrange_warning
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

# Beside each task, this passes the warning on to the processes in the container that have a handler for it. It would
# kill the others, torchrun among them. A shell that catches every signal only seems to have one.
gpuyard_start_messenger() {
    local worker=$BASHPID
    gpuyard_first_inside="export GPUYARD_WORKER=$worker; "
    (
        until grep -qs . "$GPUYARD_LIVE/warning"; do sleep 1 && kill -0 "$worker" || exit; done
        for process in /proc/[0-9]*; do
            grep -qszx "GPUYARD_WORKER=$worker" "$process/environ" || continue
            caught=0x$(sed -n 's/^SigCgt:\s*//p' "$process/status")
            ((caught >> ($(kill -l "$gpuyard_signal") - 1) & 1 && !(caught >> ($(kill -l VTALRM) - 1) & 1))) || continue
            touch "$GPUYARD_LIVE/heard" && kill -s "$gpuyard_signal" "${process#/proc/}"
        done
    ) </dev/null >/dev/null 2>&1 &
    gpuyard_messenger=$!
}

# shellcheck shell=sh
# With `requeue`, Kubernetes replaces a pod that was evicted. The other nodes then leave too, and all start anew.

count_this_start() {
    mkdir -p "$gpuyard_shared"
    RESTART_COUNT=$(($(cat "$gpuyard_shared/$NODE_RANK.starts" 2>/dev/null || echo -1) + 1))
    echo "$RESTART_COUNT" >"$gpuyard_shared/$NODE_RANK.starts"
    # A machine that was lost has told no one.
    : >>"$gpuyard_shared/over.$((RESTART_COUNT - 1))"
    over=$gpuyard_shared/over.$RESTART_COUNT
    trap ': >>"$over"; exit 143' TERM INT
    for rank in $(seq 0 $((gpuyard_nodes - 1))); do
        until [ "$RESTART_COUNT" = 0 ] || [ -e "$gpuyard_shared/$rank.ended" ] ||
            [ "$(cat "$gpuyard_shared/$rank.starts")" -ge "$RESTART_COUNT" ]; do
            [ ! -e "$over" ] || exit "$gpuyard_joins_a_restart"
            sleep 1
        done 2>/dev/null
    done
}

watch_for_a_restart() {
    [ "$gpuyard_nodes" = 1 ] || (until [ -e "$over" ]; do sleep 1; done && [ ! -e "$gpuyard_own/stopping" ] && stop) &
    [ -z "${gpuyard_time:-}" ] || [ "$gpuyard_time" -le "$gpuyard_warn_before" ] ||
        (sleep $((gpuyard_time - gpuyard_warn_before)) && until warn_of_the_time_limit; do sleep 1; done) &
}

# The signal would kill a process that has no handler for it. A shell that catches every signal only seems to have one.
# This fails while no process has one, since a program that is still starting may yet install it.
warn_of_the_time_limit() {
    for process in /proc/[0-9]*; do
        tr '\0' '\n' <"$process/environ" | grep -q '^GPUYARD_LIVE=' || continue
        caught=0x0$(sed -n 's/^SigCgt:.*\(........\)$/\1/p' "$process/status")
        [ $((caught >> (gpuyard_signal - 1) & 1 && !(caught >> 25 & 1))) = 1 ] || continue
        : >"$gpuyard_own/heard" && kill "-$gpuyard_signal" "${process#/proc/}"
    done
    [ -e "$gpuyard_own/heard" ]
} 2>/dev/null

# This sets `status` and succeeds if the run is to go on in another pod.
will_restart() {
    if [ -e "$gpuyard_own/late" ] || [ -e "$gpuyard_own/heard" ] && [ "$RESTART_COUNT" -lt "$gpuyard_restarts" ]; then
        status=$gpuyard_joins_a_restart
        (set -C && : >"$over") 2>/dev/null && status=$gpuyard_asks_for_a_restart
        echo "gpuyard: the time limit is near, so it is started again."
    elif [ -n "$stopped" ]; then
        echo "gpuyard: its pod was stopped. If it was evicted, it is started again."
    elif [ -e "$over" ] && [ "$status" != 0 ]; then
        status=$gpuyard_joins_a_restart
    else
        [ "$status" != "$gpuyard_asks_for_a_restart" ] && [ "$status" != "$gpuyard_joins_a_restart" ] || status=1
        return 1
    fi
}

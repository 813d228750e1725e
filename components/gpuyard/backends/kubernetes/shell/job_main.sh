# shellcheck shell=sh
# This is process 1 of each node, and its argument is the job's command.

export GPUYARD_LIVE="$gpuyard_own"

# A run that `kubectl create job` has made has no record.
if [ -n "${GPUYARD_RECORDS:-}" ]; then
    # shellcheck disable=SC2086 # It has three words.
    set -- "$1" $GPUYARD_SIGNATURE
    GPUYARD_DIR=$GPUYARD_RECORDS gpuyard_run_id=$RUN_ID gpuyard_point=${GPUYARD_POINT:-} gpuyard_owner=$2 gpuyard_tag=.$3 gpuyard_points=$4
    export GPUYARD_SAMPLED="$GPUYARD_SIGNATURE"
    gpuyard_sampled=$GPUYARD_SAMPLED
    [ "$NODE_RANK" != 0 ] || gpuyard_note_point started "$GPUYARD_NODE" 2>/dev/null || :
    gpuyard_start_sampler $$ "$NODE_RANK" ""
fi

run_tasks() {
    announce_pod
    gpuyard_supervise "$1" "${gpuyard_tasks_with_ranks:-0}"
}

stop() {
    : >"$gpuyard_own/stopping"
    kill "$tasks"
    sleep "$gpuyard_patience"
    kill -9 "$tasks"
} 2>/dev/null

finish() {
    [ -z "$stopped" ] || status=143
    cause="$status $NODE_RANK $GPUYARD_NODE"
    [ ! -e "$gpuyard_own/late" ] || cause=time status=143
    goes_on=
    [ -z "${gpuyard_restarts:-}" ] || ! will_restart || goes_on=1
    if [ "$gpuyard_nodes" != 1 ] && [ -z "$goes_on" ]; then
        # The first to fail is the cause, and every pod that is left names it.
        [ "$status" = 0 ] || [ -n "$stopped" ] || (set -C && echo "$cause" >"$gpuyard_shared/failure") 2>/dev/null
    fi
    [ ! -s "$gpuyard_shared/failure" ] || cause=$(cat "$gpuyard_shared/failure")
    [ "$status" != 0 ] || cause=
    echo "$cause" >/dev/termination-log
    [ -z "${gpuyard_scratch:-}" ] || gpuyard_copy_scratch "" "${GPUYARD_NOTES:+$GPUYARD_NOTES/claims}" "$NODE_RANK" || [ "$status" != 0 ] || status=1
    ! command -v save_workdir >/dev/null || save_workdir
    gpuyard_stop_sampler
    # Any node's failure is the point's, so a success is noted only by the first node, and never over a failure.
    if [ -n "${GPUYARD_RECORDS:-}" ] && { [ "$status" != 0 ] || { [ "$NODE_RANK" = 0 ] && [ ! -s "$gpuyard_shared/failure" ]; }; }; then
        gpuyard_note_exit "$status"
    fi 2>/dev/null
    [ ! -s "$GPUYARD_LIVE/doubts" ] || tail -n 1 "$GPUYARD_LIVE/doubts" | sed 's/^/doubt: /' >>/dev/termination-log
    [ "$gpuyard_nodes" = 1 ] || [ -n "$goes_on" ] || : >"$gpuyard_shared/$NODE_RANK.ended"
}

set +e
# A pod's own log goes with the pod, and the kubelet keeps only its last 10 MiB.
log=$gpuyard_shared/$NODE_RANK.log copier=
if mkdir -p "$gpuyard_shared" 2>/dev/null && command -v tee >/dev/null && mkfifo "$gpuyard_own/log" 2>/dev/null; then
    [ -z "$(tail -c 1 "$log" 2>/dev/null)" ] || echo >>"$log"
    tee -a "$log" <"$gpuyard_own/log" 2>/dev/null &
    copier=$!
    exec 3>"$gpuyard_own/log"
else
    exec 3>&1
fi
run_tasks "$1" >&3 2>&3 3>&- &
tasks=$! stopped=
trap 'stopped=1; [ -z "${over:-}" ] || : >>"$over"; (exec 3>&- && stop) &' TERM INT
[ -z "${gpuyard_time:-}" ] || (exec 3>&- && sleep "$gpuyard_time" && : >"$gpuyard_own/late" && stop) &
[ -z "${gpuyard_restarts:-}" ] || (exec 3>&- && watch_for_a_restart)
while wait "$tasks"; status=$?; kill -0 "$tasks" 2>/dev/null; do :; done
finish >&3 2>&3
exec 3>&-
if [ -n "$copier" ]; then
    # What the tasks left running may keep the log open.
    (sleep 2 && kill "$copier") 2>/dev/null &
    wait "$copier" 2>/dev/null
fi
exit "$status"

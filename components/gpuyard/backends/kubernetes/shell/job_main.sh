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
    kill "$tasks"
    sleep "$gpuyard_patience"
    kill -9 "$tasks"
} 2>/dev/null

if [ "$gpuyard_nodes" = 1 ]; then
    set +e
    run_tasks "$1" &
else
    # Kubernetes deletes the other pods of a run that fails, and their logs with them.
    mkfifo "$gpuyard_own/log"
    set +e
    tee "$GPUYARD_NOTES/$NODE_RANK.log" <"$gpuyard_own/log" &
    copier=$!
    run_tasks "$1" >"$gpuyard_own/log" 2>&1 &
fi
tasks=$! stopped=
trap 'stopped=1; stop &' TERM INT
[ -z "${gpuyard_time:-}" ] || (sleep "$gpuyard_time" && : >"$gpuyard_own/late" && stop) &
while wait "$tasks"; status=$?; kill -0 "$tasks" 2>/dev/null; do :; done
[ -z "$stopped" ] || status=143
cause="$status $NODE_RANK $GPUYARD_NODE"
[ ! -e "$gpuyard_own/late" ] || cause=time status=143
if [ "$gpuyard_nodes" != 1 ]; then
    # The first to fail is the cause, and every pod that is left names it.
    [ "$status" = 0 ] || [ -n "$stopped" ] || (set -C && echo "$cause" >"$GPUYARD_NOTES/failure") 2>/dev/null
    [ ! -s "$GPUYARD_NOTES/failure" ] || cause=$(cat "$GPUYARD_NOTES/failure")
fi
[ "$status" != 0 ] || cause=
echo "$cause" >/dev/termination-log
[ -z "${gpuyard_scratch:-}" ] || gpuyard_copy_scratch "" "${GPUYARD_NOTES:+$GPUYARD_NOTES/claims}" "$NODE_RANK" || [ "$status" != 0 ] || status=1
! command -v save_workdir >/dev/null || save_workdir
gpuyard_stop_sampler
# Any node's failure is the point's, so a success is noted only by the first node, and never over a failure.
if [ -n "${GPUYARD_RECORDS:-}" ] && { [ "$status" != 0 ] || { [ "$NODE_RANK" = 0 ] && [ -z "$(cat "${GPUYARD_NOTES:-/dev/null}/failure")" ]; }; }; then
    gpuyard_note_exit "$status"
fi 2>/dev/null
[ ! -s "$GPUYARD_LIVE/doubts" ] || tail -n 1 "$GPUYARD_LIVE/doubts" | sed 's/^/doubt: /' >>/dev/termination-log
if [ "$gpuyard_nodes" != 1 ]; then
    : >"$GPUYARD_NOTES/$NODE_RANK.ended"
    # What the tasks left running may keep the log open.
    (sleep 2 && kill "$copier") &
    wait "$copier" 2>/dev/null
fi
exit "$status"

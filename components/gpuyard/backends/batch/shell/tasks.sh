# shellcheck shell=bash

# When one task fails the others are stopped. The job's status is that first task's, and not theirs.
gpuyard_exit_as_first_failure() {
    local status rank node
    IFS=' ' read -r status rank node <"$GPUYARD_LIVE/failure"
    gpuyard_note_point failure "$status $rank $node"
    echo "gpuyard: a task on $node failed with status $status." >&2
    exit "$status"
}

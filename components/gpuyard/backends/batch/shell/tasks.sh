# shellcheck shell=bash

# When one task fails the others are stopped. The job's status is that first task's, and not theirs.
gpuyard_exit_as_first_failure() {
    local status rank node
    IFS=' ' read -r status rank node <"$GPUYARD_LIVE/failure"
    gpuyard_note_point failure "$status $rank $node"
    echo "gpuyard: a task on $node failed with status $status." >&2
    exit "$status"
}

# Another node's task may get none of this script's variables, so they go through a file. Its own stay its own.
gpuyard_share_variables() {
    local name
    compgen -e | while IFS= read -r name; do
        case $name in PBS_* | SLURM* | *_VISIBLE_DEVICES | HOSTNAME | TMPDIR | SHELLOPTS | BASHOPTS) ;; *) declare -p "$name" ;; esac
    done
    cat "$GPUYARD_LIVE/task"
} >"$GPUYARD_LIVE/env"

# shellcheck shell=sh
# This is process 1 of a container, or its one child. Process 1 gets only the signals that it traps, and its end
# kills all others. Under a scheduler none of this is needed, since that signals every process itself.

# gpuyard_supervise COMMAND TASKS starts the command once for each rank, or with 0 tasks once and with no rank.
# It ends with the status of the first task that fails.
gpuyard_supervise() {
    gpuyard_shell=$(command -v bash || echo sh) gpuyard_tasks=
    trap gpuyard_stop_tasks TERM INT
    for gpuyard_rank in $(seq 0 $(($2 ? $2 - 1 : 0))); do
        [ "$2" = 0 ] || gpuyard_gpus=$2 gpuyard_export_ranks "$NODE_RANK" "$gpuyard_rank"
        "$gpuyard_shell" -ec "$1" &
        gpuyard_tasks="$gpuyard_tasks $!"
    done
    while [ -n "$gpuyard_tasks" ]; do
        gpuyard_left=
        for gpuyard_task in $gpuyard_tasks; do
            if [ "$2" != 0 ] && kill -0 "$gpuyard_task" 2>/dev/null; then
                gpuyard_left="$gpuyard_left $gpuyard_task"
            else
                wait "$gpuyard_task" || exit
            fi
        done
        gpuyard_tasks=$gpuyard_left
        [ -z "$gpuyard_tasks" ] || sleep 0.2
    done
}

# This sends TERM to the user's programs, and gives their handlers the time to finish.
gpuyard_stop_tasks() {
    trap '' TERM INT
    gpuyard_programs=$(for gpuyard_task in $gpuyard_tasks; do gpuyard_programs_of "$gpuyard_task"; done 2>/dev/null)
    # shellcheck disable=SC2086 # Each number is a word.
    kill $gpuyard_programs 2>/dev/null
    for gpuyard_task in $gpuyard_programs; do
        while grep -qs '^State:.[^Z]' "/proc/$gpuyard_task/status"; do sleep 0.2; done
    done
    wait
    exit 143
}

# A shell passes no signal on, so its children are listed too. Any other program, such as torchrun, does that itself.
gpuyard_programs_of() {
    echo "$1"
    case $(readlink "/proc/$1/exe"):$(cat "/proc/$1/comm") in */bash:* | */dash:* | *:sh | *:ash | */busybox:*.sh) ;; *) return ;; esac
    # shellcheck disable=SC2013 # These names hold no space.
    for gpuyard_child in $(grep -lx "PPid:.$1" /proc/[0-9]*/status); do
        gpuyard_child=${gpuyard_child#/proc/}
        gpuyard_programs_of "${gpuyard_child%/status}"
    done
}

# shellcheck shell=bash

run_point() {
    local gpuyard_point=$1 why=''
    gpuyard_announce "$gpuyard_hosts"
    gpuyard_choose_point
    MASTER_PORT=$((MASTER_PORT + $1 % 100 * 2))
    # Podman takes the values from its own environment, since it would change a CRLF in an argument.
    export "${gpuyard_point_values[@]}" ARRAY_INDEX
    local names=(ARRAY_INDEX "${gpuyard_point_values[@]%%=*}")
    with_live_folder run_container "$gpuyard_container.$1" "${names[@]/#/--env=}"
    note_end $?
}

# As many points run at a time as there are GPUs for. Without GPUs, one does.
run_all_points() {
    local point
    for ((point = 0; point < gpuyard_points; point++)); do
        run_point "$point" &>>"$GPUYARD_DIR/logs/$gpuyard_job-${gpuyard_run_id}_$point.out" &
        until [ -e "$notes@exit.$point" ] || { ((gpuyard_gpus)) && [ -e "$notes@reserved.$point" ]; }; do sleep 0.2; done
        [ ! -e "$notes@cancelled" ] || break
    done
    until wait; do :; done
    [ ! -e "$notes@cancelled" ] && ! grep -qv '^[^ ]* 0 ' "$notes"@exit.*
}

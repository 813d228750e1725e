# shellcheck shell=bash

run_point() {
    local gpuyard_point=$1 why=''
    gpuyard_announce "$gpuyard_hosts"
    gpuyard_choose_point
    MASTER_PORT=$((MASTER_PORT + $1 % 100 * 2))
    # Podman takes the values from its own environment, since it would change a CRLF in an argument.
    export "${gpuyard_point_values[@]}" ARRAY_INDEX
    local names=(ARRAY_INDEX "${gpuyard_point_values[@]%%=*}")
    { [ -n "${gpuyard_setup:-}" ] || gpuyard_copy_code; } && with_live_folder run_container "$gpuyard_container.$1" "${names[@]/#/--env=}"
    local status=$?
    [ -n "${gpuyard_setup:-}" ] || gpuyard_remove_copy
    note_end "$status"
}

# As many points run at a time as there are GPUs for. Without GPUs, one does, unless `max_parallel` says more.
run_all_points() {
    local point
    for ((point = 0; point < gpuyard_points; point++)); do
        run_point "$point" &>>"$GPUYARD_DIR/logs/$gpuyard_job-${gpuyard_run_id}_$point.out" &
        until [ -e "$notes@exit.$point" ] || { ((gpuyard_gpus || ${gpuyard_max_parallel:-0})) && [ -e "$notes@reserved.$point" ]; }; do sleep 0.2; done
        while ((point + 1 - $(compgen -G "$notes@exit.*" | wc -l) >= ${gpuyard_max_parallel:-gpuyard_points + 1})); do sleep 0.5; done
        [ ! -e "$notes@cancelled" ] || break
    done
    until wait; do :; done
    [ ! -e "$notes@cancelled" ] && ! grep -qv '^[^ ]* 0 ' "$notes"@exit.*
}

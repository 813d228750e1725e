# shellcheck shell=bash

# gpuyard_on_node HOST FUNCTION ARGUMENT... uses pbs_tmrsh, since pbsdsh would hide a task's failure.
gpuyard_on_node() { PATH=$PATH:${PBS_EXEC:-/opt/pbs}/bin pbs_tmrsh "$1" /bin/bash "$GPUYARD_LIVE/env" "${@:2}"; }

gpuyard_start_many_tasks() {
    local node slot
    trap '' TERM
    ((gpuyard_nodes == 1)) || gpuyard_share_variables || return
    for ((slot = 0; slot < gpuyard_tasks / gpuyard_nodes; slot++)); do
        gpuyard_run_task 0 "$slot" || echo "$? 0 ${gpuyard_hosts[0]}" >>"$GPUYARD_LIVE/failure" &
        for ((node = 1; node < gpuyard_nodes; node++)); do
            gpuyard_on_node "${gpuyard_hosts[node]}" gpuyard_run_task "$node" "$slot" ||
                echo "$? $node ${gpuyard_hosts[node]}" >>"$GPUYARD_LIVE/failure" &
        done
    done
    trap wait TERM
    # When the script ends, PBS stops the tasks that are left.
    while [ -n "$(jobs -pr)" ] && [ ! -s "$GPUYARD_LIVE/failure" ]; do sleep 1; done
    # After a warning they may still be saving their work.
    [ ! -s "$GPUYARD_LIVE/warning" ] || wait
}

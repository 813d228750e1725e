# shellcheck shell=bash

gpuyard_save_other_nodes() {
    local node status=0
    for ((node = 1; node < gpuyard_nodes; node++)); do
        gpuyard_on_node "${gpuyard_hosts[node]}" gpuyard_save_scratch "$node" || status=1
    done
    ((status == 0)) || return 1
    for node in ${gpuyard_clean_scratch:+"${gpuyard_hosts[@]:1}"}; do gpuyard_on_node "$node" "$gpuyard_clean_scratch"; done
    return 0
}

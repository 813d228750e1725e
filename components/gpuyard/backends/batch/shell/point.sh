# shellcheck shell=bash

# The point's values are set in the container, where no runtime can split or expand them.
gpuyard_enter_point() {
    local pair quote="'\\''"
    export GPUYARD_POINT=$gpuyard_point
    gpuyard_choose_point
    for pair in "${gpuyard_point_values[@]}"; do
        pair=${pair//\'/"$quote"}
        gpuyard_environment="export '$pair'"$'\n'$gpuyard_environment
    done
}

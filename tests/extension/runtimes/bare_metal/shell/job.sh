# shellcheck shell=bash

gpuyard_prepare_runtime() { :; }

gpuyard_in_container() {
    "$GPUYARD_RUNTIME" "$@" IMAGE="$GPUYARD_IMAGE" bash -ec "${gpuyard_first_inside:-}$gpuyard_environment$gpuyard_run"
}

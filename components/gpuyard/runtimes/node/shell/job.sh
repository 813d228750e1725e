# shellcheck shell=bash

gpuyard_prepare_runtime() {
    [ -z "${gpuyard_has_data:-}" ] || gpuyard_link_data "$GPUYARD_LIVE/data"
    [ -z "${gpuyard_env:-}" ] || gpuyard_activate "$gpuyard_env"
}

gpuyard_in_container() (
    gpuyard_drop_login
    exec bash -c "${gpuyard_first_inside:-}$gpuyard_inside" "$gpuyard_environment$gpuyard_run"
)

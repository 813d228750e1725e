# shellcheck shell=bash

# gpuyard_record_software ENDING COMMAND... keeps what the command prints with the run's record. One point is enough.
gpuyard_record_software() {
    local record=$GPUYARD_DIR/records/$gpuyard_job/$gpuyard_run_id
    [ "${gpuyard_point:-0}" != 0 ] || { mkdir -p "${record%/*}" && "${@:2}" >|"$record.$1"; } 2>/dev/null </dev/null || true
}

# Without an image, it is whichever Python the modules, the environment or `setup` have put first.
gpuyard_list_packages() {
    local prefix python
    python=$([ -n "${GPUYARD_IMAGE:-}" ] || command -v python || command -v python3)
    for prefix in ${gpuyard_venv:+"$gpuyard_venv"} ${gpuyard_env:+"$gpuyard_env/env"} ${python:+"${python%/bin/*}"}; do
        compgen -G "$prefix/lib/python*/*-packages/*.dist-info"
        compgen -G "$prefix/conda-meta/*.json"
    done | sed 's,.*/,,' | sort -u
}

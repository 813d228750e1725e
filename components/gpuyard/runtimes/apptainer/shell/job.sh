# shellcheck shell=bash

gpuyard_prepare_runtime() {
    # Without PYTHONNOUSERSITE, ~/.local would shadow the image's packages.
    export APPTAINER_QUIET=true PYTHONNOUSERSITE=1
    [ -z "${gpuyard_scratch:-}" ] || export {APPTAINER,SINGULARITY}_TMPDIR="$SCRATCHDIR/tmp"
}

gpuyard_bind() { gpuyard_binds+=(--bind "$1:$2${3:+:$3}"); }

gpuyard_in_container() {
    local gpuyard_binds=()
    gpuyard_each_mount gpuyard_bind
    "$GPUYARD_RUNTIME" exec ${gpuyard_gpu_flag:+"--$gpuyard_gpu_flag"} "$@" "${gpuyard_binds[@]}" "$GPUYARD_IMAGE" /bin/sh -c \
        "${gpuyard_first_inside:-}$gpuyard_inside" "$gpuyard_environment$gpuyard_run"
}

# shellcheck shell=bash

gpuyard_prepare_runtime() {
    # Without PYTHONNOUSERSITE, ~/.local would shadow the image's packages.
    export APPTAINER_QUIET=true PYTHONNOUSERSITE=1
    [ -z "${gpuyard_scratch:-}" ] || export {APPTAINER,SINGULARITY}_TMPDIR="$SCRATCHDIR/tmp"
    gpuyard_shield_image
}
# Without setuid, a process of the job serves the image. The scheduler's TERM would end it under the user's handler.
gpuyard_shield_image() {
    local name real
    mkdir -p "$GPUYARD_LIVE/bin"
    for name in squashfuse{,_ll}; do
        real=$(command -v "$name") || continue
        printf '#!/bin/bash\ntrap "" TERM\nexec %q "$@"\n' "$real" >"$GPUYARD_LIVE/bin/$name" && chmod +x "$GPUYARD_LIVE/bin/$name"
    done
}

gpuyard_bind() { gpuyard_binds+=(--bind "$1:$2${3:+:$3}") gpuyard_bound+=("$2"); }

# shellcheck disable=SC2030
gpuyard_in_container() (
    gpuyard_binds=() gpuyard_more_binds=() gpuyard_bound=()
    gpuyard_each_mount gpuyard_bind
    [ -z "${gpuyard_parents:-}" ] || gpuyard_each_parent gpuyard_bind
    [ -z "${gpuyard_has_data:-}" ] || gpuyard_each_data gpuyard_bind
    gpuyard_drop_login
    gpuyard_drop_tools
    gpuyard_follow_paths "${gpuyard_bound[@]}"
    PATH=$GPUYARD_LIVE/bin:$PATH exec "$GPUYARD_RUNTIME" exec ${gpuyard_gpu_flag:+"--$gpuyard_gpu_flag"} "$@" "${gpuyard_more_binds[@]}" "${gpuyard_binds[@]}" \
        "$GPUYARD_IMAGE" /bin/sh -c "${gpuyard_first_inside:-}$gpuyard_inside" "$gpuyard_environment$gpuyard_run"
)

# A SIF is read once, and its checksum is then known by its size and its time.
gpuyard_image_digest() {
    local known sum
    known=$GPUYARD_DIR/.gpuyard/digests/${GPUYARD_IMAGE##*/}.$(stat -Lc %s.%Y "$GPUYARD_IMAGE")
    cat "$known" && return
    sum=$(nice sha256sum <"$GPUYARD_IMAGE") && mkdir -p "${known%/*}" && echo "sha256:${sum%% *}" | tee "$known"
}

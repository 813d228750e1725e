# shellcheck shell=bash
# A trap calls these, and there a bare `return` would give the status from before the trap.

gpuyard_use_scratch() { mkdir -p "$SCRATCHDIR/tmp" && export TMPDIR="$SCRATCHDIR/tmp"; }

# gpuyard_copy_this_scratch RANK. Until OUTPUT_DIR is this run's there is nothing to save, and it may be an inherited one.
gpuyard_copy_this_scratch() {
    local claims=
    ((gpuyard_nodes == 1)) || claims=$GPUYARD_LIVE/claims
    [ -n "${gpuyard_has_output:-}" ] && gpuyard_copy_scratch --preserve=timestamps "$claims" "$1"
}

# gpuyard_save_scratch RANK removes this node's scratch only once it is copied, and only if it is a folder that we made.
gpuyard_save_scratch() {
    [ -d "${SCRATCHDIR:-}" ] || return 0
    gpuyard_copy_this_scratch "$1" || return 1
    [ "$gpuyard_scratch" != ours ] || rm -rf "$SCRATCHDIR"
}

gpuyard_save_all_scratch() {
    local status=0
    gpuyard_save_scratch 0 || status=1
    ((gpuyard_nodes == 1)) || [ ! -e "$GPUYARD_LIVE/task" ] || gpuyard_save_other_nodes || status=1
    ((status)) || [ -z "${gpuyard_has_output:-}" ] || "${gpuyard_clean_scratch:-true}"
    return "$status"
}

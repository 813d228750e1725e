# shellcheck shell=bash
# A trap calls these, and there a bare `return` would give the status from before the trap.

gpuyard_use_scratch() { mkdir -p "$SCRATCHDIR/tmp" && export TMPDIR="$SCRATCHDIR/tmp"; }

# This node's scratch is removed only once it is copied, and only if it is a folder that we made.
gpuyard_save_scratch() {
    [ -d "$SCRATCHDIR" ] || return 0
    gpuyard_copy_scratch --preserve=timestamps || return 1
    [ "$gpuyard_scratch" != ours ] || rm -rf "$SCRATCHDIR"
}

# Until OUTPUT_DIR is this run's there is nothing to save, and it may be one that the run inherited.
gpuyard_save_all_scratch() {
    [ -n "${gpuyard_has_output:-}" ] && gpuyard_save_scratch || return 1
    ((gpuyard_nodes == 1)) || [ ! -e "$GPUYARD_LIVE/task" ] || gpuyard_save_other_nodes || return 1
    "${gpuyard_clean_scratch:-true}"
    return 0
}

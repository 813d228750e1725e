# shellcheck shell=bash

# A run of `gpuyard run` has an OUTPUT_DIR of its own, and its code comes from beside its record.
gpuyard_choose_folders() {
    local own=$gpuyard_job@${gpuyard_run_id%%[.[]*}
    [ -n "${gpuyard_is_own:-}" ] || return 0
    if [ "$OUTPUT_DIR" = "$GPUYARD_DIR/results/$gpuyard_job" ]; then OUTPUT_DIR=${OUTPUT_DIR%/*}/$own; else OUTPUT_DIR+=/$own; fi
    OUTPUT_DIR=${gpuyard_output:-$OUTPUT_DIR}
    gpuyard_run_output=$OUTPUT_DIR own=${OUTPUT_DIR##*/}
    [ -n "${gpuyard_code:-}" ] || return 0
    gpuyard_code=$GPUYARD_DIR/records/.code/${gpuyard_code##*/}
    [ -f "$gpuyard_code/.gpuyard-manifest" ] || { echo "gpuyard: the code in $gpuyard_code is gone." >&2 && return 1; }
    [[ $own == "$gpuyard_job"@* ]] || own=$gpuyard_job
    [ -e "$gpuyard_code/.gpuyard-large" ] || gpuyard_kept=$gpuyard_code gpuyard_code=$GPUYARD_DIR/work/$own
    CODE_DIR=$gpuyard_code
}

# Each point works on a copy of the code. What an earlier attempt wrote there stays, or is backed up for newer code.
gpuyard_copy_code() {
    local clash=--backup=numbered
    [ -n "${gpuyard_kept:-}" ] || return 0
    gpuyard_code+=${OUTPUT_DIR#"$gpuyard_run_output"}
    CODE_DIR=$gpuyard_code gpuyard_has_copy=yes
    gpuyard_remove_copy
    ! cmp -s {"$gpuyard_kept","$CODE_DIR"}/.gpuyard-manifest || clash=--skip-old-files
    rm -f "$CODE_DIR"/.gpuyard-*
    mkdir -p "$CODE_DIR" && tar -cf - --mode=u+w -C "$gpuyard_kept" . | tar -xof - "$clash" -C "$CODE_DIR" &&
        cmp -s {"$gpuyard_kept","$CODE_DIR"}/.gpuyard-manifest && return
    echo "gpuyard: the code can't be copied to $CODE_DIR." >&2
    return 1
}

# Only what the job wrote stays.
gpuyard_remove_copy() (
    set +e
    [ -n "${gpuyard_has_copy:-}" ] && cd "$gpuyard_code" 2>/dev/null || exit 0
    LC_ALL=C sha256sum -c .gpuyard-manifest | sed -n 's/: OK$//p' | tr '\n' '\0' | xargs -0 rm -f
    while IFS= read -r link; do [ ! -L "$link" ] || rm "$link"; done <.gpuyard-links
    find . -name __pycache__ -type d -prune -exec rm -rf {} +
    find . -mindepth 1 -depth -type d -empty -delete
    [ -n "$(find . -mindepth 1 ! -name '.gpuyard-*' -print -quit)" ] || { rm .gpuyard-* && cd "$GPUYARD_DIR/work" && rmdir -p "${gpuyard_code#"$GPUYARD_DIR/work/"}"; }
    exit 0
) 2>/dev/null

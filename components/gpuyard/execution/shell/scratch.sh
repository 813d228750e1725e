# shellcheck shell=sh

# gpuyard_copy_scratch [OPTION] copies all of SCRATCHDIR but its tmp/ to OUTPUT_DIR, and fails if any of it stays behind.
# It uses neither find nor xargs, which a small image may lack.
gpuyard_copy_scratch() (
    set +f
    options=-RP extra=${1:-} status=0
    set --
    for entry in "$SCRATCHDIR"/* "$SCRATCHDIR"/.[!.]* "$SCRATCHDIR"/..?* ""; do
        if [ "$entry" != "$SCRATCHDIR/tmp" ] && { [ -e "$entry" ] || [ -L "$entry" ]; }; then set -- "$@" "$entry"; fi
        # They go a few hundred at a time, and the empty entry at the end sends the rest.
        if [ $# -ge 200 ] || { [ -z "$entry" ] && [ $# -gt 0 ]; }; then
            cp "$options" ${extra:+"$extra"} "$@" "$OUTPUT_DIR/" || status=1
            set --
        fi
    done
    [ "$status" = 0 ] || echo "gpuyard: the results can't be copied out. They are in $SCRATCHDIR on $(uname -n)." >&2
    exit "$status"
)

# shellcheck shell=sh

# gpuyard_copy_scratch [OPTION [CLAIMS RANK]] copies all of SCRATCHDIR but its tmp/ to OUTPUT_DIR, and fails if any of it
# stays behind. Several nodes share the folder CLAIMS. It uses neither find nor xargs, which a small image may lack.
gpuyard_copy_scratch() {
    extra=${1:-} claims=${2:-} rank=${3:-0}
    # A folder that is closed to its owner could be neither added to nor removed.
    chmod -R u+rwX "$SCRATCHDIR" 2>/dev/null
    gpuyard_copy_folder "" && return 0
    echo "gpuyard: the results can't be copied out. They are in $SCRATCHDIR on $(uname -n)." >&2
    return 1
}

gpuyard_copy_folder() (
    set +f
    folder=$1 status=0
    [ -z "$claims" ] || mkdir -p "$claims$folder" "$OUTPUT_DIR$folder" || exit
    set --
    for entry in "$SCRATCHDIR$folder"/* "$SCRATCHDIR$folder"/.[!.]* "$SCRATCHDIR$folder"/..?* ""; do
        name=$folder/${entry##*/}
        if [ "$name" = /tmp ] || ! { [ -e "$entry" ] || [ -L "$entry" ]; }; then
            :
        elif [ -z "$claims" ]; then
            set -- "$@" "$entry"
        elif [ -d "$entry" ] && [ ! -L "$entry" ] && mkdir -p "$claims$name" 2>/dev/null; then
            gpuyard_copy_folder "$name" || status=1
        elif gpuyard_claim "$claims$name" 2>/dev/null; then
            set -- "$@" "$entry"
        elif ! cmp -s "$entry" "$OUTPUT_DIR$name"; then
            echo "gpuyard: another node wrote ${name#/} too, so this one's is in node-$rank/." >&2
            mkdir -p "$OUTPUT_DIR/node-$rank$folder" && cp -fRP ${extra:+"$extra"} "$entry" "$OUTPUT_DIR/node-$rank$folder/" || status=1
        fi
        # They go a few hundred at a time, and the empty entry at the end sends the rest.
        if [ $# -ge 200 ] || { [ -z "$entry" ] && [ $# -gt 0 ]; }; then
            cp -fRP ${extra:+"$extra"} "$@" "$OUTPUT_DIR$folder/" || status=1
            set --
        fi
    done
    exit "$status"
)

# The first node to ask for a name has it.
gpuyard_claim() {
    set -C
    echo "$rank" >"$1" || { read -r holder <"$1" && [ "$holder" = "$rank" ]; }
}

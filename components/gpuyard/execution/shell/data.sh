# shellcheck shell=bash

# gpuyard_each_data FUNCTION calls it as for a read-only mount, with the copy on this node's disk if there is one.
gpuyard_each_data() {
    local gpuyard_action=$1
    gpuyard_list_data gpuyard_with_data
}

# gpuyard_with_data LINK PLACE [copy|unpack]
gpuyard_with_data() {
    local source=$GPUYARD_DIR/$1/files
    [ -d "$source" ] || { echo "gpuyard: its data $2 is gone. Run 'pulumi up'." >&2 && exit 1; }
    [ -z "${3:-}" ] || [ -z "${gpuyard_scratch:-}" ] || source=$SCRATCHDIR/tmp/data/$2
    "$gpuyard_action" "$source" "/gpuyard-data/$2" ro
}

# gpuyard_link_data FOLDER gives a job with no container the same layout, by links.
gpuyard_link_data() {
    export GPUYARD_DATA=$1
    gpuyard_each_data gpuyard_link_one
}

gpuyard_link_one() {
    local link=$GPUYARD_DATA/${2#/gpuyard-data/}
    [ -L "$link" ] || { mkdir -p "${link%/*}" && ln -sn "$1" "$link" 2>/dev/null; } || [ -L "$link" ]
}

# Each task of a node calls this. The first does the work, and the others wait for it.
gpuyard_stage_data() (
    [ -n "${gpuyard_scratch:-}" ] || exit 0
    mkdir -p "$SCRATCHDIR/tmp/data" && exec 9>"$SCRATCHDIR/tmp/data/.lock" && flock 9 && gpuyard_list_data gpuyard_stage_one
)

# `up` has read an archive through, so it holds nothing that leads outside.
gpuyard_stage_one() {
    local source=$GPUYARD_DIR/$1/files part=$SCRATCHDIR/tmp/data/$2.part archive
    [ -n "${3:-}" ] && [ ! -d "${part%.part}" ] || return 0
    archive=$(find "$source/" -type f -print -quit)
    mkdir -p "$part" && if [ "$3" = copy ]; then
        cp -R "$source/." "$part"
    elif [ "$(head -c 2 "$archive" | tr -d '\0')" != PK ]; then
        tar -xof "$archive" -C "$part"
    elif command -v unzip >/dev/null; then
        unzip -qo "$archive" -d "$part"
    else
        python3 -m zipfile -e "$archive" "$part"
    fi && chmod -R u+rX "$part" && find "$part" -type d -exec chmod u+w {} + && mv "$part" "${part%.part}" && return
    echo "gpuyard: its data $2 can't be put on the disk of $(uname -n). Give it more \`scratch\`, or run 'pulumi up'." >&2
    exit 1
}

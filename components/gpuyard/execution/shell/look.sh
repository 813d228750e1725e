# shellcheck shell=sh
# `gpuyard preflight` asks these. Each prints one fact, and leaves nothing behind.

gpuyard_fact() { printf '\ngpuyard-fact %s %s\n' "$1" "$2"; }

gpuyard_nearest() (
    while [ ! -e "$1" ]; do set -- "$(dirname "$1")"; done
    echo "$1"
)

# gpuyard_look_at KEY PATH says `there`, `unreadable`, or `missing` with the nearest folder that exists.
gpuyard_look_at() (
    near=$(gpuyard_nearest "$2")
    if [ "$near" = "$2" ]; then
        if [ -r "$2" ]; then said=there; else said=unreadable; fi
    elif [ -d "$near" ] && [ ! -x "$near" ]; then
        said=unreadable
    elif [ -n "$(find "$near/" -mindepth 1 -maxdepth 1 2>/dev/null | head -n 1)" ]; then
        said="missing $near"
    else
        # This may be a mount point.
        said="missing /"
    fi
    gpuyard_fact "$1" "$said"
)

# gpuyard_try_writing KEY PATH writes a small file, since neither `df` nor a folder's mode tells of a quota.
gpuyard_try_writing() (
    near=$(gpuyard_nearest "$2")
    file=$near/.gpuyard-preflight.$$
    if said=$(LC_ALL=C dd if=/dev/zero of="$file" bs=16384 count=1 conv=fsync 2>&1); then said=; else said=$(echo "$said" | sed -n '1s/.*: //p'); fi
    rm -f "$file" 2>/dev/null
    gpuyard_fact "$1" "$said:$near"
    gpuyard_fact "$1.free" "$(df -Pk "$near" | awk 'NR == 2 && $2 > 0 {print $4}')"
    device=$(df -P "$near" | awk 'NR == 2 {print $1}')
    # A quota that has been passed has a star after what is used.
    gpuyard_fact "$1.quota" "$({ timeout 2 quota -w | grep -F "$device "; timeout 2 lfs quota -q -u "$(id -un)" "$near"; } 2>/dev/null | grep -m 1 '[0-9]\*')"
)

gpuyard_find_program() (
    found=$(command -v "$2") || { gpuyard_fact "$1" missing && exit; }
    gpuyard_fact "$1" "there $(ldd "$found" 2>&1 | sed -n "s/.*version .\(GLIBC[^']*\)' not found.*/\1/p" | head -n 1)"
)

# shellcheck shell=sh
# temporary_space [SITES] names a folder to unpack an image in: the user's choice, the site's, or a TMPDIR with 30 GB free.
temporary_space() {
    roomy=$(df -Pk "${TMPDIR:-/absent}" 2>/dev/null | awk 'NR == 2 && $4 > 30 * 2^20 {print ENVIRON["TMPDIR"]}')
    space=${APPTAINER_TMPDIR:-${SINGULARITY_TMPDIR:-${1:-$roomy}}}
    { [ -n "$space" ] && mkdir -p "$space" && mktemp -d "$space/gpuyard-XXXXXX"; } 2>/dev/null || echo "$PWD/tmp"
}

# build_sif OUTPUT CACHE TEMPORARY FOLDER ARGUMENT...: in a build folder, with GPUYARD_RUNTIME set.
# On a cluster, `threads` is set too.
build_sif() (
    output=$1 temporary=$3
    mkdir -p "$2" "$temporary" || exit
    # Both runtimes paste this path into a script of their own, unquoted, and follow any link to it.
    case $temporary in
    *[\'\"\`\(\)\&\;\|\<\>]*)
        rmdir "$temporary"
        temporary=$(mktemp -d /var/tmp/gpuyard-XXXXXX) || exit
        ;;
    esac
    trap 'chmod -R u+rwX "$temporary"; rm -rf "$temporary" "${part:-}"' EXIT
    trap 'exit 143' TERM
    # A build overflows /tmp and a home folder's quota.
    export APPTAINER_CACHEDIR="$2" SINGULARITY_CACHEDIR="$2"
    export APPTAINER_TMPDIR="$temporary" SINGULARITY_TMPDIR="$temporary" TMPDIR="$temporary"
    # The login is in a private file, which goes as soon as it has been read.
    # shellcheck source=/dev/null
    [ ! -f login.env ] || { . ./login.env && rm login.env; } || exit
    capped=$PWD/capped
    cd "$4" || exit
    shift 4
    # Singularity needs to be told to act as root for a definition file. Apptainer does so by itself.
    case $("$GPUYARD_RUNTIME" --version):$(id -u):$* in
    apptainer* | *:0:* | *docker://* | *docker-archive:*) ;;
    *) fakeroot=--fakeroot ;;
    esac
    # Its own, since the build of an `up` that was killed may still be at work.
    part=$output.$$.part
    rm -f "$output".*part
    # mksquashfs would take every core, and a quarter of the machine's memory. Older runtimes find it by PATH.
    if [ -n "${threads:-}" ] && "$GPUYARD_RUNTIME" build --help | grep -q mksquashfs-args; then
        caps="--mksquashfs-args=-processors $threads -mem 512M"
    elif [ -n "${threads:-}" ] && real=$(PATH=$PATH:/usr/sbin:/sbin command -v mksquashfs) && mkdir -p "$capped"; then
        # shellcheck disable=SC2016 # The wrapper expands these.
        printf '#!/bin/sh\nfrom=$1 to=$2; shift 2; exec "%s" "$from" "$to" -processors %s -mem 512M "$@"\n' "$real" "$threads" >"$capped/mksquashfs"
        chmod +x "$capped/mksquashfs" && PATH=$capped:$PATH
    fi
    "$GPUYARD_RUNTIME" build --force ${fakeroot:+"$fakeroot"} ${caps:+"$caps"} "$part" "$@" || exit 1
    mv "$part" "$output"
)

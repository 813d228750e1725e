# shellcheck shell=sh
# build_sif OUTPUT CACHE TEMPORARY FOLDER ARGUMENT...: in a build folder, with GPUYARD_RUNTIME set.
build_sif() (
    output=$1 temporary=$3
    mkdir -p "$2" "$temporary" || exit
    # Both runtimes paste this path into a script of their own, unquoted, and follow any link to it.
    case $temporary in
    *[\'\"\`\(\)\&\;\|\<\>]*)
        temporary=$(mktemp -d /var/tmp/gpuyard-XXXXXX) || exit
        trap 'chmod -R u+rwX "$temporary"; rm -rf "$temporary"' EXIT
        ;;
    esac
    # A build overflows /tmp and a home folder's quota.
    export APPTAINER_CACHEDIR="$2" SINGULARITY_CACHEDIR="$2"
    export APPTAINER_TMPDIR="$temporary" SINGULARITY_TMPDIR="$temporary" TMPDIR="$temporary"
    # The login is in a private file, which goes as soon as it has been read.
    # shellcheck source=/dev/null
    [ ! -f login.env ] || { . ./login.env && rm login.env; } || exit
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
    if ! "$GPUYARD_RUNTIME" build --force ${fakeroot:+"$fakeroot"} "$part" "$@"; then
        rm -f "$part"
        exit 1
    fi
    mv "$part" "$output"
)

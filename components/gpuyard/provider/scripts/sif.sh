# shellcheck shell=sh
# build_sif OUTPUT CACHE TEMPORARY FOLDER ARGUMENT...: in a workshop, with GPUYARD_RUNTIME set.
build_sif() (
    output=$1
    mkdir -p "$2" "$3" || exit
    # A build overflows /tmp and a home folder's quota.
    export APPTAINER_CACHEDIR="$2" SINGULARITY_CACHEDIR="$2" APPTAINER_TMPDIR="$3" SINGULARITY_TMPDIR="$3" TMPDIR="$3"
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
    if ! "$GPUYARD_RUNTIME" build --force ${fakeroot:+"$fakeroot"} "$output.part" "$@"; then
        rm -f "$output.part"
        exit 1
    fi
    mv "$output.part" "$output"
)

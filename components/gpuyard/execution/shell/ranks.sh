# shellcheck shell=sh

# gpuyard_export_ranks NODE_RANK [LOCAL_RANK]. Only a task that has one GPU of its own gets the second.
gpuyard_export_ranks() {
    export NODE_RANK="$1" PET_NODE_RANK="$1"
    [ -z "${2:-}" ] || export LOCAL_RANK="$2" RANK=$(($1 * gpuyard_gpus + $2))
}

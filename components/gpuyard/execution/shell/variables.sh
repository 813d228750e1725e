# shellcheck shell=bash
# What a job can rely on. A runtime whose containers inherit nothing passes on the names in this list.
export PYTHONUNBUFFERED=${PYTHONUNBUFFERED-1}
gpuyard_variables=(PYTHONUNBUFFERED RUN_ID RESTART_COUNT GPUS_PER_NODE WORLD_SIZE PET_NPROC_PER_NODE {,PET_}{MASTER_ADDR,MASTER_PORT,NNODES,NODE_RANK})

# The caller has set RUN_ID, RESTART_COUNT, MASTER_ADDR and MASTER_PORT.
gpuyard_export_variables() {
    NNODES=$gpuyard_nodes GPUS_PER_NODE=$gpuyard_gpus PET_NPROC_PER_NODE=$((gpuyard_gpus ? gpuyard_gpus : 1))
    PET_MASTER_ADDR=$MASTER_ADDR PET_MASTER_PORT=$MASTER_PORT PET_NNODES=$NNODES WORLD_SIZE=$((NNODES * PET_NPROC_PER_NODE))
    export "${gpuyard_variables[@]}"
}

gpuyard_is_listening() { (: <"/dev/tcp/127.0.0.1/$1") 2>/dev/null; }

# A job's port is its own, even on a node that it shares.
gpuyard_take_port() { while gpuyard_is_listening "$MASTER_PORT"; do MASTER_PORT=$((MASTER_PORT + 1)); done; }

# gpuyard_prepare_mount SOURCE TARGET [ro] makes a missing folder, unless it is read-only.
gpuyard_prepare_mount() { if [ -n "${3:-}" ]; then ls -d "$1" >/dev/null; else [ -e "$1" ] || mkdir -p "$1"; fi || exit; }

# shellcheck shell=sh

# A pod knows only the machine that it is on itself.
announce_pod() { gpuyard_announce "$GPUYARD_NODE (rank $NODE_RANK of $gpuyard_nodes)"; }

# The log and the nodes' notes are kept here. Some programs refuse an output folder that isn't empty.
gpuyard_shared=${GPUYARD_NOTES:-${GPUYARD_RECORDS:-$OUTPUT_DIR/.gpuyard}/logs/$GPUYARD_UID}

trap 'exit 143' TERM INT
[ -z "${gpuyard_restarts:-}" ] || count_this_start
mkdir -p "$OUTPUT_DIR" ${gpuyard_scratch:+"$TMPDIR"}
gpuyard_unpack_code
[ "$gpuyard_nodes" = 1 ] || meet_peers

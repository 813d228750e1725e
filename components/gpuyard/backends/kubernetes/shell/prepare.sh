# shellcheck shell=sh

# A pod knows only the machine that it is on itself.
announce_pod() { gpuyard_announce "$GPUYARD_NODE (rank $NODE_RANK of $gpuyard_nodes)"; }

trap 'exit 143' TERM INT
mkdir -p "$OUTPUT_DIR" ${gpuyard_scratch:+"$TMPDIR"}
gpuyard_unpack_code
[ "$gpuyard_nodes" = 1 ] || meet_peers

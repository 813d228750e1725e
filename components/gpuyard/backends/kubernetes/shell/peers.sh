# shellcheck shell=sh

# BusyBox's nslookup doesn't search for a name that has a dot.
is_known() {
    domain=$(sed -n 's/^search \([^ ]*\).*/\1/p' /etc/resolv.conf)
    getent hosts "$1" || nslookup "$1.$domain" || ! { command -v getent || command -v nslookup; }
} >/dev/null 2>&1

# A node has a name only while its pod exists. Once one node has met all, a missing one has ended already.
meet_peers() {
    mkdir -p "$GPUYARD_NOTES"
    for rank in "$NODE_RANK" $(seq 0 $((gpuyard_nodes - 1))); do
        tries=0
        until is_known "$GPUYARD_JOB-$rank.$gpuyard_service" || [ -e "$GPUYARD_NOTES/$rank.ended" ]; do
            [ "$rank" != "$NODE_RANK" ] && [ ! -e "$GPUYARD_NOTES/met.$RESTART_COUNT" ] || tries=$((tries + 1))
            [ "$tries" -lt 60 ] || [ "$rank" = "$NODE_RANK" ] || break
            [ "$tries" -lt 180 ] || { echo "gpuyard: the Service $gpuyard_service gives this node no name." >&2 && exit 1; }
            sleep 1
        done
    done
    : >"$GPUYARD_NOTES/met.$RESTART_COUNT"
}

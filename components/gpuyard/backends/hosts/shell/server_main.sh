# shellcheck shell=bash

live=$GPUYARD_DIR/.gpuyard/live/$gpuyard_job storage=${gpuyard_volume:+$GPUYARD_DIR/volumes/$gpuyard_volume}
RUN_ID=$(date +%s) MASTER_PORT=$((30000 + 16#${gpuyard_key:0:6} % 2000))
gpuyard_set_paths

remove() {
    [ "$(label "$gpuyard_container" stack)" != "$gpuyard_stack" ] || podman rm --force --time 10 "$gpuyard_container" >/dev/null
}

start() {
    local said status
    remove && mkdir -p "$live" ${storage:+"$storage"} && chmod 700 "$live" || return
    rm -f "$live"/{idle,notebook,container}
    # Another container may be about to give its GPUs or its port back.
    for _ in {1..15}; do
        if [ -n "${gpuyard_port:-}" ] && gpuyard_is_listening "$gpuyard_port"; then
            said="the port $gpuyard_port of $(uname -n) is in use" status=75
        else
            said=$(create_container "$gpuyard_container" --label "gpuyard.server=$GPUYARD_DIR")
            status=$?
        fi
        ((status == 75)) || break
        sleep 1
    done
    ((status == 0)) || { echo "${said/#waiting for/there are not enough}" >&2 && return 1; }
    podman start "$gpuyard_container" >/dev/null || { remove; return 1; }
    podman container inspect --format '{{.Id}}' "$gpuyard_container" >"$live/container" && rm -f "$live/stopped"
}

# `pulumi up` leaves it alone while it has the marker `stopped` or `idle`.
case ${1:-} in
start) start ;;
stop) mkdir -p "$live" && touch "$live/stopped" && remove ;;
boot) [ -e "$live/stopped" ] || [ -e "$live/idle" ] || podman exec "$gpuyard_container" true 2>/dev/null || start ;;
*) echo "usage: $0 start | stop | boot" >&2 && exit 2 ;;
esac

# shellcheck shell=bash
# Each node shows its notes to the others on a port, so that they start together and one's failure stops all.
heard=() heard_at=()

show_notes_to_peers() {
    python3 - "$notes" "$((MASTER_PORT + 1))" "$gpuyard_key.$gpuyard_run_id" <<'PYTHON' &
import glob, os, socket, sys
notes, port, run = sys.argv[1:]
script, server = os.getppid(), socket.socket()
server.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
server.bind(("", int(port)))
server.listen(64)
server.settimeout(1)
while os.getppid() == script:
    try:
        with server.accept()[0] as peer:
            lines = [f[len(notes):] + ":" + open(f).read() for f in glob.glob(glob.escape(notes) + "@[cre]*")]
            peer.sendall("".join([run + "\n", *lines]).encode())
    except OSError:
        pass
PYTHON
}

# This fails with `why` if a node has failed, or has been silent for too long.
listen() {
    local node said failed=''
    for node in "${!gpuyard_addresses[@]}"; do
        # shellcheck disable=SC2016 # The inner shell expands these.
        said=$(timeout 5 bash -c 'cat <"/dev/tcp/$0/$1"' "${gpuyard_addresses[node]}" $((MASTER_PORT + 1)) 2>/dev/null)
        [[ $said != "$gpuyard_key.$gpuyard_run_id"* ]] || heard[node]=$said heard_at[node]=$SECONDS
        if [[ ${heard[node]} =~ @exit:[0-9a-f.]+\ [1-9] ]]; then
            failed=peer
        elif [[ ${heard[node]} != *@exit:* ]] && ((SECONDS - ${heard_at[node]:-0} > ${GPUYARD_SILENCE:-120})); then
            failed=${failed:-silent ${gpuyard_addresses[node]}:$((MASTER_PORT + 1))}
        fi
    done
    [ -z "$failed" ] || { why=$failed && return 1; }
}

# await NODE NOTE
await() {
    listen || return
    until [[ ${heard[$1]} == *@$2* ]]; do pause || return; done
}

await_all() {
    local node
    for node in "${!gpuyard_addresses[@]}"; do await "$node" "$1" || return; done
}

meet_peers() {
    gpuyard_note cleared
    await_all cleared
}

# This waits until the others have ended too, and have had time to hear of this node's end.
linger() {
    local node
    for node in "${!gpuyard_addresses[@]}"; do
        for _ in {1..60}; do [[ ${heard[node]} == *@exit:* ]] || { listen; sleep 1; }; done
    done
    sleep 10
}

# shellcheck shell=bash
# `gpuyard cancel` leaves the note `cancelled`, and the script sees it within a second.

# A process's start time tells it from a later one with the same number.
born() { cut -d ' ' -f 22 "/proc/$1/stat" 2>/dev/null; }

# This takes a second, and fails with `why` if the run must end.
pause() {
    sleep 1
    [ ! -e "$notes@cancelled" ] || { why=cancelled && return 1; }
    ((gpuyard_nodes == 1)) || listen
}

wait_for_parents() {
    local parent pid birth
    for parent; do
        parent=$runs/${parent%@*}/${parent#*@}
        # A parent that is not on this host is waited for by another node.
        { read -r _ pid birth _ <"$parent@launched"; } 2>/dev/null || { ((gpuyard_nodes > 1)) && continue; } || { why=parent && return 1; }
        gpuyard_note waiting "$gpuyard_waiting_for_parent"
        while [ ! -e "$parent@ended" ] && [ "$(born "$pid")" = "$birth" ]; do pause || return; done
        [ -n "${gpuyard_even_if_failed:-}" ] || grep -qs ' 0$' "$parent@ended" || { why=parent && return 1; }
    done
}

# The command and this script share files there.
with_live_folder() {
    local status
    local -x GPUYARD_LIVE=$GPUYARD_DIR/.gpuyard/live/$gpuyard_job.$gpuyard_run_id${gpuyard_point:+.$gpuyard_point}
    (umask 077 && mkdir -p "$GPUYARD_LIVE") || return
    "$@"
    status=$?
    gpuyard_note_doubts
    [ ! -e "$GPUYARD_LIVE/idle" ] || gpuyard_note stopped
    rm -rf "$GPUYARD_LIVE"
    return "$status"
}

# What `setup` exports reaches the container.
run_setup() {
    local before
    mkdir -p "$OUTPUT_DIR" && cd "${gpuyard_code:-$OUTPUT_DIR}" || return
    before=$(export -p)
    with_live_folder bash -ec "$gpuyard_setup"$'\nexport -p >|"$0"' "$notes.setup" || return
    [ -e "$notes.setup" ] || { echo "gpuyard: 'setup' exited, so the command never ran." >&2 && return 1; }
    # The names that this script goes by are left as they are.
    # shellcheck source=/dev/null
    . <(sed -E 's/^declare -x (GPUYARD_DIR|notes|runs|why|status|exported|ended)\b/: \1/; s/^declare -x/export/' "$notes.setup")
    rm "$notes.setup"
    mapfile -t exported < <(export -p | grep -vxF "$before" | sed -nE '/^declare -x (PATH|SHLVL|_|OLDPWD|GPUYARD_LIVE)=/d; s/^declare -x (\w+)=.*/--env=\1/p')
}

# run_container NAME OPTION... Nodes reserve their GPUs in the order of their ranks, so two runs can't block each other.
run_container() {
    local said status attached began gpuyard_sampled="$GPUYARD_LIVE;"
    if ((gpuyard_nodes == 1)); then gpuyard_take_port; else ((NODE_RANK == 0)) || await $((NODE_RANK - 1)) reserved; fi || return
    while said=$(create_container "$1" --label "gpuyard.run=$gpuyard_key.$gpuyard_run_id" "${exported[@]}" "${@:2}"); (((status = $?) == 75)); do
        gpuyard_note waiting "$said" && pause && pause || return
    done
    ((status == 0)) || { echo "gpuyard: ${said:-its container was not made}" >&2 && return 125; }
    gpuyard_note_point reserved
    ((gpuyard_nodes == 1)) || await $((gpuyard_nodes - 1)) reserved || { remove_container "$1"; return 1; }
    gpuyard_note_point started "$gpuyard_hosts" && began=$SECONDS
    start_container "$1" &
    attached=$!
    gpuyard_start_sampler "$attached" "$NODE_RANK" "$( ((gpuyard_gpus == 0)) || gpus_of_container "$1")"
    while kill -0 "$attached" 2>/dev/null; do
        [ -z "${gpuyard_time:-}" ] || ((SECONDS - began <= gpuyard_time)) || why='time'
        { [ -z "$why" ] && pause; } || stop_container "$1"
    done
    wait "$attached"
    status=$? ended=$(end_of_container "$1")
    gpuyard_stop_sampler
    remove_container "$1"
    [ -z "$why" ] || status=143
    return "$status"
}

# The time of the end tells which of several nodes failed first.
note_end() { gpuyard_note_exit "$1" "${ended:-$(date +%s%N)} $why"; }

run_job() {
    wait_for_parents "$@" || return
    ((gpuyard_nodes == 1)) || meet_peers || return
    [ -n "${gpuyard_has_points:-}" ] || gpuyard_announce "$gpuyard_hosts"
    gpuyard_choose_folders || return
    gpuyard_note_folders
    [ -z "${gpuyard_parents:-}" ] || gpuyard_find_parents
    # Points share their copy of the code only if `setup`, which runs once, may write to it.
    [ -n "${gpuyard_has_points:-}" ] && [ -z "${gpuyard_setup:-}" ] || gpuyard_copy_code || return
    prepare_runtime || return
    [ -z "${gpuyard_setup:-}" ] || run_setup || return
    if [ -n "${GPUYARD_IMAGE:-}" ]; then gpuyard_record_software digest gpuyard_image_digest; else gpuyard_record_software packages gpuyard_list_packages; fi
    if [ -n "${gpuyard_has_points:-}" ]; then run_all_points; else with_live_folder run_container "$gpuyard_container"; fi
}

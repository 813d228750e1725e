# shellcheck shell=bash

((gpuyard_nodes == 1)) || : "${1:?give the run a number}"
export RUN_ID=${1:-$(date +%s)}
gpuyard_run_id=$RUN_ID
# Runs that have folders of their own need not take turns.
gpuyard_container+=${gpuyard_is_own:+-run$RUN_ID}
export MASTER_PORT=${2:-$((20000 + RUN_ID * 2 % 10000))}
runs=$GPUYARD_DIR/.gpuyard/runs why='' exported=() gpuyard_point=''
notes=$runs/$gpuyard_job/$RUN_ID
gpuyard_note asks "$gpuyard_gpus $gpuyard_nodes" && gpuyard_note launched "$$ $(born $$) $gpuyard_tag" || exit
trap 'gpuyard_note cancelled' INT TERM
# It may name RUN_ID.
gpuyard_set_paths
((gpuyard_nodes == 1)) || show_notes_to_peers
run_job "${@:3}"
status=$?
# Each point leaves a note of its own, so one that never came to its points counts as a single one.
[ -e "$notes@exit.0" ] || gpuyard_points=1 note_end "$status"
[ -z "${gpuyard_teardown:-}" ] || bash -c "$gpuyard_teardown"
gpuyard_remove_copy
# The run has succeeded once every node has.
((status || gpuyard_nodes == 1)) || await_all exit: || status=1
gpuyard_note ended "$status"
((gpuyard_nodes == 1)) || linger
exit "$status"

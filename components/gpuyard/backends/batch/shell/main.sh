# shellcheck shell=bash

gpuyard_identify_run
gpuyard_run_id=$RUN_ID gpuyard_point=${gpuyard_has_points:+$gpuyard_array_index} MASTER_ADDR=${gpuyard_hosts[0]}
export RUN_ID RESTART_COUNT
export GPUYARD_LIVE=$GPUYARD_DIR/.gpuyard/live/$RUN_ID${gpuyard_point:+.$gpuyard_point}${gpuyard_restarts:+.$RESTART_COUNT}${gpuyard_is_interactive:+.shell$$}
gpuyard_announce "${gpuyard_hosts[*]}"
gpuyard_begin_attempt
rm -rf "$GPUYARD_LIVE" && (umask 077 && mkdir -p "$GPUYARD_LIVE") || exit
trap gpuyard_finish EXIT
trap gpuyard_on_term TERM
# Sites' module scripts don't survive `set -e`.
gpuyard_note_login
gpuyard_load_modules
gpuyard_note_tools
set -e
gpuyard_take_port
gpuyard_export_variables
gpuyard_set_paths
gpuyard_choose_folders
[ -z "${gpuyard_parents:-}" ] || gpuyard_find_parents
export GPUYARD_RUNTIME GPUYARD_IMAGE OUTPUT_DIR
gpuyard_note_folders || true
[ -z "$gpuyard_point" ] || gpuyard_enter_point
gpuyard_has_output=yes
mkdir -p "$OUTPUT_DIR" ${gpuyard_scratch:+"$SCRATCHDIR/tmp"}
gpuyard_copy_code
gpuyard_prepare_runtime
cd "${gpuyard_code:-$OUTPUT_DIR}" || exit
gpuyard_run_and_wait "$@"

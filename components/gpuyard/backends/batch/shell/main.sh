# shellcheck shell=bash
# This is no function, so that what `setup` declares lasts until the end.

gpuyard_identify_run
gpuyard_point=${gpuyard_has_points:+$gpuyard_array_index} MASTER_ADDR=${gpuyard_hosts[0]}
export RUN_ID RESTART_COUNT
export GPUYARD_LIVE=$GPUYARD_DIR/.gpuyard/live/$RUN_ID${gpuyard_point:+.$gpuyard_point}${gpuyard_restarts:+.$RESTART_COUNT}${gpuyard_is_interactive:+.shell$$}
gpuyard_announce "${gpuyard_hosts[*]}"
gpuyard_note started "$MASTER_ADDR"
(umask 077 && mkdir -p "$GPUYARD_LIVE") || exit
trap gpuyard_finish EXIT
trap gpuyard_on_term TERM
# Sites' module scripts don't survive `set -e`.
gpuyard_load_modules
set -e
gpuyard_take_port
gpuyard_export_variables
gpuyard_set_paths
export GPUYARD_RUNTIME GPUYARD_IMAGE OUTPUT_DIR
[ -z "$gpuyard_point" ] || gpuyard_enter_point
gpuyard_has_output=yes
mkdir -p "$OUTPUT_DIR" ${gpuyard_scratch:+"$SCRATCHDIR/tmp"}
gpuyard_prepare_runtime
cd "${gpuyard_code:-$OUTPUT_DIR}" || exit
eval "${gpuyard_setup:-}"
gpuyard_each_mount gpuyard_prepare_mount
gpuyard_run_and_wait

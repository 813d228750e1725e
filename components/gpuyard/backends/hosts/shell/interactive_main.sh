# shellcheck shell=bash
# `gpuyard shell` and `gpuyard exec` get a container of their own. Its command has the terminal, so it has no supervisor.

# shellcheck disable=SC2016 # The container's shell expands these.
gpuyard_supervisor='exec "$(command -v bash || echo sh)" -ec "$0"'
RUN_ID=shell-$$ MASTER_PORT=$((20000 + RANDOM % 10000))
gpuyard_run_id=$RUN_ID name=$gpuyard_container-$RUN_ID
gpuyard_set_paths
export GPUYARD_LIVE=$GPUYARD_DIR/.gpuyard/live/$gpuyard_job.$RUN_ID
(umask 077 && mkdir -p "$GPUYARD_LIVE") || exit
# A trap of HUP or TERM would wait for the command, and without one this runs at once.
trap 'trap "" HUP PIPE TERM; rm -f "$0"; remove_container "$name" 2>/dev/null; rm -rf "$GPUYARD_LIVE"' EXIT
while said=$(create_container "$name" --label "gpuyard.run=$gpuyard_key.$RUN_ID" --interactive "$@" </dev/null); (((status = $?) == 75)); do
    [ "$said" = "${last:-}" ] || echo "gpuyard: $said" >&2
    last=$said && sleep 2
done
((status == 0)) || { echo "gpuyard: ${said:-its container was not made}" >&2 && exit 1; }
prepare_runtime && enter_container "$name"

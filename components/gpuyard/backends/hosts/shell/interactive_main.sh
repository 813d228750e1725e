# shellcheck shell=bash
# `gpuyard shell` and `gpuyard exec` get a container of their own. Its command has the terminal, so it has no supervisor.

# shellcheck disable=SC2016 # The container's shell expands these.
gpuyard_supervisor='exec "$(command -v bash || echo sh)" -ec "$0"'
RUN_ID=shell-$$ MASTER_PORT=$((20000 + RANDOM % 10000))
name=$gpuyard_container-$RUN_ID
trap 'rm -f "$0"; remove_container "$name"' EXIT
trap exit HUP PIPE TERM
while said=$(create_container "$name" --interactive "$@" </dev/null); (((status = $?) == 75)); do
    [ "$said" = "${last:-}" ] || echo "gpuyard: $said" >&2
    last=$said && sleep 2
done
((status == 0)) || { echo "gpuyard: ${said:-its container was not made}" >&2 && exit 1; }
prepare_runtime && enter_container "$name"

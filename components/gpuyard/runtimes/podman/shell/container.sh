# shellcheck shell=bash

# On an older kernel, Podman 5 would write this warning into the run's log at each call.
export PODMAN_IGNORE_CGROUPSV1_WARNING=1

# Podman's helper processes must not inherit the lock.
podman() { command podman "$@" 9>&-; }
label() { podman container inspect --format "{{index .Config.Labels \"gpuyard.$2\"}}" "$1" 2>/dev/null; }
never_started() { podman ps --all --filter status=created --format '{{.Names}}' | grep -qxF "$1"; }

# reserve NAME ARGUMENT... creates a container with GPUs that no other of yours has. Until the name and enough GPUs
# are free, it prints why not, with status 75.
reserve() {
    local name holder held taken=, holders='' chosen=() devices=() listing
    exec 9>>"$HOME/.gpuyard-$(uname -n).lock" && flock 9 || return
    # A listing fails if a container is removed meanwhile.
    for _ in 1 2 3; do
        listing=$(list_labels '{{.Names}}|<script>|<gpus>' --all --filter label=gpuyard.stack --filter=status={created,running,paused}) && break
    done || return
    while IFS='|' read -r name holder held && [ -n "$name" ]; do
        # Its script may have been killed before it could start it. One that has just crashed keeps its log.
        if [ ! -d "/proc/$holder" ] && never_started "$name" && podman rm "$name" >/dev/null 2>&1; then continue; fi
        [ "$name" != "$1" ] || { echo "waiting for the container $1 of another run to end" && return 75; }
        taken+=$held,
        for gpu in "${gpuyard_gpus_of_host[@]}"; do [[ ,$held, != *,$gpu,* ]] || { holders+=" $name" && break; }; done
    done <<<"$listing"
    # Its own script may remove it at any moment, so one answer has to say it all.
    if holder=$(podman container inspect --format '{{index .Config.Labels "gpuyard.stack"}} {{index .Config.Labels "gpuyard.script"}}' "$1" 2>/dev/null); then
        [ "${holder% *}" = "$gpuyard_stack" ] || { echo "the container $1 exists, and this stack didn't make it" && return 1; }
        if [ "${holder##* }" != $$ ] && grep -qsF -e "$gpuyard_job.sh" -e "records/$gpuyard_job/" "/proc/${holder##* }/cmdline"; then
            echo "waiting for the container $1 of another run to end" && return 75
        fi
        podman rm --force --ignore "$1" >/dev/null
    fi
    for gpu in "${gpuyard_gpus_of_host[@]}"; do
        if ((${#chosen[@]} < gpuyard_gpus)) && [[ $taken != *,$gpu,* ]]; then
            chosen+=("$gpu") devices+=(--device "$gpuyard_gpu_kind=$gpu")
        fi
    done
    ((${#chosen[@]} == gpuyard_gpus)) || { echo "waiting for GPUs on $(uname -n), held by$holders" && return 75; }
    podman create --name "$1" --label "gpuyard.stack=$gpuyard_stack" --label "gpuyard.script=$$" \
        --label "gpuyard.gpus=$(IFS=, && echo "${chosen[*]}")" "${devices[@]}" "${@:2}" >/dev/null
}

# create_container NAME OPTION... is a subshell, so that the secrets and the lock end with it.
create_container() (
    mkdir -p "$OUTPUT_DIR" || exit
    gpuyard_each_mount gpuyard_prepare_mount
    gpuyard_export_variables
    gpuyard_options=(
        # In a rootless container root is you. Relabelling a mount for SELinux would change your files' labels.
        --user 0:0 --security-opt label=disable --pull never --label "gpuyard.uses=$gpuyard_tag"
        # With crun, this keeps your other groups, by which a group's data can be read.
        --group-add keep-groups
        # A host's scratch is its output folder, which is on its own disk.
        --env NVIDIA_VISIBLE_DEVICES=void "${gpuyard_variables[@]/#/--env=}" ${gpuyard_scratch:+"--env=SCRATCHDIR=$OUTPUT_DIR"}
    )
    [ -z "${gpuyard_run_id:-}" ] || gpuyard_options+=(--volume "$GPUYARD_LIVE:/run/gpuyard" --env GPUYARD_LIVE=/run/gpuyard)
    [ -z "${gpuyard_sampled:-}" ] || gpuyard_options+=(--env "GPUYARD_SAMPLED=$gpuyard_sampled")
    # shellcheck disable=SC2317,SC2329 # It is called by its name.
    add_volume() { gpuyard_options+=(--volume "$1:$2${3:+:$3}"); }
    [ -z "${gpuyard_has_data:-}" ] || gpuyard_each_data add_volume
    [ -z "${gpuyard_parents:-}" ] || gpuyard_each_parent add_volume
    gpuyard_add_options
    if [ -z "${gpuyard_run:-}" ]; then
        reserve "$@" "${gpuyard_options[@]}" "$GPUYARD_IMAGE" "${gpuyard_args[@]}"
    else
        reserve "$@" "${gpuyard_options[@]}" --entrypoint /bin/sh "$GPUYARD_IMAGE" \
            -c "$gpuyard_supervisor" "${gpuyard_environment:-}$gpuyard_run" "${gpuyard_tasks_with_ranks:-0}"
    fi
)

prepare_runtime() { :; }
gpuyard_image_digest() { podman image inspect --format '{{.Digest}}' "$GPUYARD_IMAGE"; }
gpus_of_container() { label "$1" gpus; }
start_container() { podman start --attach --sig-proxy=false "$1"; }
enter_container() { podman start --attach --interactive "$1"; }
stop_container() { podman stop --ignore --time 10 "$1" >/dev/null; }
remove_container() { podman rm --force --ignore --time 2 "$1" >/dev/null; }
end_of_container() { date +%s%N -d "$(podman container inspect --format '{{json .State.FinishedAt}}' "$1" | tr -d '"')"; }

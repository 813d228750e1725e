# shellcheck shell=bash

# Without this, ~/.local would shadow the image's packages.
gpuyard_prepare_runtime() { export PYTHONNOUSERSITE=1; }

# This prints shell that gives the container those of the node's variables that its image lacks. The node's search
# paths are left out, since they would mislead the image's programs.
gpuyard_node_variables() {
    local gpuyard_name gpuyard_value gpuyard_quote="'\\''"
    gpuyard_drop_login
    gpuyard_drop_tools
    for gpuyard_name in $(compgen -e); do
        case $gpuyard_name in
        PATH | LD_* | CPATH | LIBRARY_PATH | PKG_CONFIG_PATH | CMAKE_PREFIX_PATH | PYTHONPATH | PYTHONHOME) continue ;;
        TMPDIR | XDG_* | BASH* | ENV | SHELL | SHELLOPTS | _* | GPUYARD_COMMAND | GPUYARD_NODE_ENV) continue ;;
        esac
        gpuyard_value=${!gpuyard_name//\'/"$gpuyard_quote"}
        # A path that the node has and the container lacks is left out.
        [[ ${!gpuyard_name} != /* || ! -e ${!gpuyard_name} || " ${gpuyard_named:-} " == *" $gpuyard_name "* ]] || printf %s "[ ! -e '$gpuyard_value' ] || "
        echo "[ \"\${$gpuyard_name+set}\" ] || export $gpuyard_name='$gpuyard_value'"
    done
}

# Volumes are kept by their target, since Podman refuses to be given one twice.
gpuyard_volume() { gpuyard_volumes[${2%/}/]="--volume=$1:$2${3:+:$3}"; }

gpuyard_in_container() {
    local -A gpuyard_volumes
    gpuyard_volume "$HOME" "$HOME"
    gpuyard_each_mount gpuyard_volume
    [ -z "${gpuyard_parents:-}" ] || gpuyard_each_parent gpuyard_volume
    [ -z "${gpuyard_has_data:-}" ] || gpuyard_each_data gpuyard_volume
    local gpuyard_options=(
        # In a rootless container root is you. As process 1, the command would ignore the scheduler's signals.
        --user=0:0 --group-add=keep-groups --security-opt=label=disable --network=host --ipc=host --pid=host --uts=host
        "${gpuyard_variables[@]/#/--env=}" --env={HOME,CUDA_VISIBLE_DEVICES,GPUYARD_SAMPLED,GPUYARD_NODE_ENV,GPUYARD_COMMAND,OUTPUT_DIR}
        ${gpuyard_code:+--env=CODE_DIR} ${gpuyard_scratch:+--env=SCRATCHDIR --env=TMPDIR} ${gpuyard_per_gpu:+--env=RANK --env=LOCAL_RANK}
        ${gpuyard_gpu_flag:+--gpu} ${gpuyard_is_interactive:+--interactive} "$@"
    )
    [ -z "${gpuyard_is_interactive:-}" ] || [ ! -t 0 ] || gpuyard_options+=(--tty)
    # shellcheck disable=SC2016 # The container's shell expands these.
    GPUYARD_NODE_ENV=$(gpuyard_node_variables) GPUYARD_COMMAND=$gpuyard_environment$gpuyard_run \
        "$GPUYARD_RUNTIME" run --rm --pull=never --log-driver=none "${gpuyard_options[@]}" "${gpuyard_volumes[@]}" --entrypoint=/bin/sh \
        -- "$GPUYARD_IMAGE" -c "${gpuyard_first_inside:-}"'eval "$GPUYARD_NODE_ENV"; unset GPUYARD_NODE_ENV; exec /bin/sh -c "$0" "$GPUYARD_COMMAND"' "$gpuyard_inside"
}

gpuyard_image_digest() { "$GPUYARD_RUNTIME" images --format '{{.Digest}}' "$GPUYARD_IMAGE" | head -n 1; }

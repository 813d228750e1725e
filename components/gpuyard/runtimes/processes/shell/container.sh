# shellcheck shell=bash
# These stand in for a container runtime's commands.
[ -z "${gpuyard_clean_env:-}" ] || gpuyard_note_login

prepare_runtime() {
    [ -z "${gpuyard_has_data:-}" ] || gpuyard_link_data "$GPUYARD_DIR/.gpuyard/views/${gpuyard_tag%.*}" || return
    [ -z "${gpuyard_env:-}" ] || gpuyard_activate "$gpuyard_env"
}

# create_container NAME reserves GPUs that no other run of yours has. Until it can, it prints why not, with status 75.
create_container() (
    local name held taken=, others='' chosen=() gpu
    mkdir -p "$holders_folder" "$OUTPUT_DIR" && exec 9>>"$HOME/.gpuyard-$(uname -n).lock" && flock 9 || exit
    while read -r name _ _ held; do
        [ "$name" != "$1.$gpuyard_key" ] || { echo "waiting for another run of $gpuyard_job to end" && exit 75; }
        [ "$held" = none ] || taken+=$held, others+=" ${name%.*}"
    done < <(holders)
    for gpu in "${gpuyard_gpus_of_host[@]}"; do
        if ((${#chosen[@]} < gpuyard_gpus)) && [[ $taken != *,$gpu,* ]]; then chosen+=("$gpu"); fi
    done
    ((${#chosen[@]} == gpuyard_gpus)) || { echo "waiting for GPUs on $(uname -n), held by$others" && exit 75; }
    held=$(IFS=, && echo "${chosen[*]:-none}")
    echo "$gpuyard_key.$gpuyard_run_id $gpuyard_tag $held $$ $(cut -d ' ' -f 22 /proc/$$/stat)" >"$holders_folder/$1.$gpuyard_key"
)

# become_task NAME [PROGRAM] replaces this shell with the job's command.
become_task() {
    local held name=$1.$gpuyard_key
    read -r _ _ held _ <"$holders_folder/$name" || exit
    [ -z "${gpuyard_clean_env:-}" ] || gpuyard_drop_login
    gpuyard_export_variables
    export "$gpuyard_gpu_variable=${held#none}" CUDA_DEVICE_ORDER=PCI_BUS_ID GPUYARD_HOLDER=$holders_folder/$name
    export GPUYARD_SAMPLED=${gpuyard_sampled:-}
    # A host's scratch is its output folder, which is on its own disk.
    [ -z "${gpuyard_scratch:-}" ] || export SCRATCHDIR=$OUTPUT_DIR
    echo "$BASHPID" >"$holders_folder/.$name" || exit
    exec "${@:2}" /bin/sh -c "$gpuyard_supervisor" "${gpuyard_environment:-}$gpuyard_run" "${gpuyard_tasks_with_ranks:-0}"
}

start_container() { become_task "$1" setsid; }
enter_container() (become_task "$1")
stop_container() { end_processes "$1.$gpuyard_key" 10; }
gpus_of_container() { cut -d ' ' -f 3 "$holders_folder/$1.$gpuyard_key"; }
end_of_container() { date +%s%N; }

# What the job has left running ends with it, as it would with a container.
remove_container() {
    end_processes "$1.$gpuyard_key" 2
    rm -f "$holders_folder"/{.,}"$1.$gpuyard_key"
}

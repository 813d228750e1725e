# shellcheck shell=bash
# Which of the node's variables a command inherits. Those in $gpuyard_named are the job's own business, and stay.

# This comes after the login files, and before the job's modules and `setup`.
gpuyard_note_login() {
    local name
    declare -gA gpuyard_from_login=()
    [ -z "${gpuyard_clean_env:-}" ] || for name in $(compgen -e); do gpuyard_from_login[$name]=${!name}; done
}

# This comes after the modules, whose Python and compilers are the node's, and not an image's.
gpuyard_note_tools() {
    local name
    declare -gA gpuyard_node_tools=()
    for name in PYTHON{PATH,HOME,STARTUP,USERBASE} EBPYTHONPREFIXES CC CXX FC F77 F90 CPP {C,CXX,CPP,F,LD}FLAGS CPATH LIBRARY_PATH \
        PKG_CONFIG_PATH CMAKE_PREFIX_PATH CUDA_{HOME,PATH} CONDA_{PREFIX,DEFAULT_ENV,EXE,PYTHON_EXE,SHLVL} VIRTUAL_ENV; do
        [ -z "${!name:-}" ] || gpuyard_node_tools[$name]=${!name}
    done
}

# The scheduler, MPI, the GPUs' drivers and the runtime itself need these.
gpuyard_is_needed() {
    case $1 in
    PATH | HOME | USER | LOGNAME | SHELL | PWD | OLDPWD | TERM | LANG | LC_* | TZ | TMPDIR | HOSTNAME | SHLVL | _ | KRB5CCNAME | XDG_RUNTIME_DIR) ;;
    SLURM* | PBS_* | PMI* | OMPI_* | PALS_* | HYDRA_* | MPI_* | *_VISIBLE_DEVICES | GPU_DEVICE_ORDINAL | NCPUS | OMP_NUM_THREADS) ;;
    GPUYARD_* | RUN_ID | RESTART_COUNT | CODE_DIR | OUTPUT_DIR | SCRATCHDIR | PYTHONUNBUFFERED | PYTHONNOUSERSITE | LD_LIBRARY_PATH) ;;
    APPTAINERENV_* | SINGULARITYENV_*) return 1 ;;
    APPTAINER_* | SINGULARITY_* | PODMANHPC_* | CONTAINERS_*) ;;
    *) [[ " ${gpuyard_named:-} " == *" $1 "* ]] ;;
    esac
}

gpuyard_drop_login() {
    local name
    for name in "${!gpuyard_from_login[@]}"; do
        [ "${!name-}" != "${gpuyard_from_login[$name]}" ] || gpuyard_is_needed "$name" || unset "$name"
    done
}

# Of the node's PYTHONPATH, only the user's own folders stay. The site's would shadow the image's packages.
gpuyard_drop_tools() {
    local name entry entries kept=''
    for name in "${!gpuyard_node_tools[@]}"; do
        [ "$name" = PYTHONPATH ] || [ "${!name-}" != "${gpuyard_node_tools[$name]}" ] || gpuyard_is_needed "$name" || unset "$name"
    done
    [ -n "${gpuyard_node_tools[PYTHONPATH]:-}" ] || return 0
    IFS=: read -ra entries <<<"${PYTHONPATH:-}"
    for entry in "${entries[@]}"; do
        [[ :${gpuyard_node_tools[PYTHONPATH]}: == *:"$entry":* && ! -w ${entry:-.} ]] || kept+=:$entry
    done
    if [ -n "$kept" ]; then PYTHONPATH=${kept#:}; else unset PYTHONPATH; fi
}

# gpuyard_follow_paths TARGET... adds to gpuyard_more_binds the user's folders and the certificates that variables name,
# unless they meet one of these mounts. For any other path it adds shell to gpuyard_first_inside, which drops the
# variable if the container doesn't have that path.
# shellcheck disable=SC2031
gpuyard_follow_paths() {
    local name path target unsure=''
    for name in $(compgen -e); do
        path=${!name%/}
        [[ $path == /?* && $path != *[:,\\]* && -e $path ]] || continue
        case $name in PWD | OLDPWD | SHELL | _ | PATH | SLURM_SUBMIT_DIR | PBS_O_* | GPUYARD_* | APPTAINER* | SINGULARITY*) continue ;; esac
        for target in "$HOME" /tmp /var/tmp /dev /proc /sys "$@"; do [[ $path/ != "${target%/}"/* ]] || continue 2; done
        if [[ $name == @(SSL_CERT_FILE|*_CA_BUNDLE|PIP_CERT|GIT_SSL_CAINFO|NODE_EXTRA_CA_CERTS) && -f $path ]]; then
            gpuyard_more_binds+=(--bind "$path:/.gpuyard-$name:ro") && export "$name=/.gpuyard-$name"
        elif [[ -d $path && -w $path && $path/ != /@(usr|opt|etc|bin|sbin|lib|lib64|run)/* && $UID != 0 ]]; then
            gpuyard_more_binds+=(--bind "$path") && set -- "$@" "$path"
        elif [[ " ${gpuyard_named:-} " != *" $name "* && $name != @(SLURM*|PBS_*|PMI*) ]]; then
            unsure+="[ -e \"\${$name:-/}\" ] || [ -z \"\${$name##*:*}\" ] || unset $name; "
        fi
    done
    gpuyard_first_inside=$unsure${gpuyard_first_inside:-}
}

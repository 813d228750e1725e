# shellcheck shell=sh

# gpuyard_activate FOLDER enters the environment that `pulumi up` put there. It needs no conda, and installs nothing.
gpuyard_activate() {
    [ -s "$1/complete" ] || { echo "gpuyard: the environment in $1 is gone or half made. Run 'pulumi up'." >&2 && return 1; }
    [ -e "$1/env" ] || [ -L "$1/env" ] || return 0
    gpuyard_prefix=$(readlink "$1/env" || echo "$1/env")
    [ -d "$gpuyard_prefix/bin" ] || { echo "gpuyard: there is no environment in $gpuyard_prefix." >&2 && return 1; }
    export PATH="$gpuyard_prefix/bin:$PATH"
    unset PYTHONHOME
    [ -d "$gpuyard_prefix/conda-meta" ] || { export VIRTUAL_ENV="$gpuyard_prefix" && return; }
    export CONDA_PREFIX="$gpuyard_prefix"
    for gpuyard_hook in "$gpuyard_prefix"/etc/conda/activate.d/*.sh; do
        # shellcheck source=/dev/null
        [ ! -f "$gpuyard_hook" ] || . "$gpuyard_hook" || true
    done
}

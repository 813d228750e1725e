# shellcheck shell=sh
# These run with `folder` set to the environment's and `cache` to the stack's cache.

# survey prints what the machine has, a line for each, and then pip's settings.
survey() {
    echo "gpuyard-machine=$(uname -s) $(uname -m)"
    echo "gpuyard-libc=$(getconf GNU_LIBC_VERSION 2>/dev/null)"
    echo "gpuyard-uv=$(PATH=$PATH:$cache/tools command -v uv)"
    echo "gpuyard-conda=$(PATH=$PATH:$cache/tools command -v micromamba || command -v mamba || echo "${CONDA_EXE:-$(command -v conda)}")"
    echo "gpuyard-gpus=$(nvidia-smi -L 2>/dev/null | grep -c ^GPU)"
    for file in /etc/xdg/pip/pip.conf /etc/pip.conf ~/.pip/pip.conf "${XDG_CONFIG_HOME:-$HOME/.config}/pip/pip.conf" "${PIP_CONFIG_FILE:-}"; do
        [ ! -f "$file" ] || { echo gpuyard-pip-file && cat "$file" && echo; }
    done
    printf 'gpuyard-pip-file\n[install]\n'
    env | sed -n 's/^PIP_//p'
}

# A purge may have taken files out of the cache too, so it is dropped when it is a week old, and for a repair.
begin() {
    if [ -e "$folder/complete" ] || [ -z "$(find "$cache/packages/since" -mtime -7 2>/dev/null)" ]; then
        rm -rf "$cache/packages" && mkdir -p "$cache/packages" && : >"$cache/packages/since" || return
    fi
    rm -f "$folder/complete" && rm -rf "$folder" && mkdir -p "$folder"
}

# link_venv PATH
link_venv() { [ -x "$1/bin/python" ] && ln -s "$1" "$folder/env"; }

# link_conda NAME looks where conda and mamba keep their environments, and asks them only if it is not there.
link_conda() {
    {
        case $1 in /*) echo "$1" ;; esac
        for top in ~/.conda "${MAMBA_ROOT_PREFIX:-$HOME/micromamba}" ~/miniforge3 ~/mambaforge ~/miniconda3 ~/anaconda3; do
            if [ "$1" = base ]; then echo "$top"; else echo "$top/envs/$1"; fi
        done
    } | first_environment "$1" && return
    {
        cat ~/.conda/environments.txt
        for tool in "${CONDA_EXE:-conda}" mamba micromamba; do "$tool" env list; done
    } 2>/dev/null | awk -v name="$1" '$1 == name || substr($0, length - length(name)) == "/" name { sub(/^[^\/]*/, ""); print }' |
        first_environment
}

first_environment() {
    while IFS= read -r prefix; do [ ! -d "$prefix/conda-meta" ] || { ln -s "$prefix" "$folder/env" && return; }; done
    return 1
}

# finish marks it as whole, and prints how many files it has.
finish() {
    cd "$folder" && find . -type f ! -name '*.pyc' ! -name 'complete*' >complete.all && count=$(wc -l <complete.all) || return
    {
        echo .
        for file in env/bin env/bin/python; do [ ! -e "$file" ] || echo "$file"; done
        awk -v step=$((count / 1000 + 1)) 'NR % step == 0 || /site-packages\/[^\/]*(\/__init__)?\.py$/' complete.all
    } >complete.part && rm complete.all && mv complete.part complete && echo "$count"
}

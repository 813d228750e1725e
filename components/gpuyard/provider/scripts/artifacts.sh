# shellcheck shell=sh
# Images, environments and code. Each has a record under .gpuyard/made, written before anything else of it,
# of two lines: the stack and the path. These functions run in the stack's folder.

# claim ID STACK PATH
claim() {
    mkdir -p .gpuyard/made "${3%/*}" && printf '%s\n' "$2" "$3" >".gpuyard/made/.$1" && mv ".gpuyard/made/.$1" ".gpuyard/made/$1"
}

# inventory: a line for each record, then the tags of the job scripts.
inventory() {
    for record in .gpuyard/made/*; do
        [ ! -f "$record" ] || printf 'made\t%s\t%s\n' "${record##*/}" "$(paste -s "$record")"
    done
    for script in jobs/*.sh; do
        [ ! -f "$script" ] || sed -n '/^#.*gpuyard-[0-9a-f]/s/^/script /p' "$script" || return
    done
}

# discard ID PATH
discard() {
    case $2 in
    code/?*) discard_code "$2" ;;
    secrets/?*) rm -f "$2" ".gpuyard/owners/$2" ;;
    podman/?*) ! podman image exists "localhost/gpuyard/${2#*/}" || podman rmi "localhost/gpuyard/${2#*/}" >/dev/null ;;
    images/?*.podman-hpc) { [ ! -f "$2" ] || bash -l "$PWD/$2" </dev/null >/dev/null; } && rm -f "$2" ;;
    images/?* | venvs/?*) rm -rf "$2" ;;
    esac && rm -rf "$2.part" ".gpuyard/builds/$1" && rm -f ".gpuyard/made/$1"
}

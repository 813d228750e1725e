# shellcheck shell=sh
# Images, environments and code. Each has a record under .gpuyard/made, written before anything else of it,
# of two lines: the stack and the path. These functions run in the stack's folder.

# claim ID STACK PATH
claim() {
    mkdir -p .gpuyard/made "${3%/*}" && printf '%s\n' "$2" "$3" >".gpuyard/made/.$1" && mv ".gpuyard/made/.$1" ".gpuyard/made/$1"
}

# made_by STACK: the id and the path of each.
made_by() {
    for record in .gpuyard/made/*; do
        [ -f "$record" ] || continue
        { IFS= read -r maker && IFS= read -r path; } <"$record" || continue
        [ "$maker" != "$1" ] || printf '%s %s\n' "${record##*/}" "$path"
    done
}

# inventory FOLDER STACK: a line for each of its records, then the tags of the job scripts.
inventory() {
    is_absent "$1" && return
    cd "$1" && made=$(made_by "$2") || return
    [ -n "$made" ] || return 0
    printf '%s\n' "$made" | sed 's/^/made /'
    for script in jobs/*.sh; do [ ! -f "$script" ] || printf '%s\0' "$script"; done |
        xargs -0 sed -n '/^#.*gpuyard-[0-9a-f]/s/^/script /p' /dev/null
}

# survey FOLDER STACK: the path of each, a tab, and what tells whether it is intact. It reads no file through.
survey() {
    is_absent "$1" && return
    cd "$1" || return
    made_by "$2" | while read -r _ path; do
        printf '%s\t%s\n' "$path" "$(condition "$path" 2>/dev/null </dev/null)"
    done
}

condition() {
    case $1 in
    images/*.sif) wc -c <"$1" ;;
    venvs/*) [ -d "$1/site-packages" ] && cat "$1/.gpuyard-complete" ;;
    images/*.podman-hpc) [ -f "$1" ] && echo there ;;
    code/*) cd "$1" && if [ -f .gpuyard-version ]; then live_condition; else is_whole && echo whole; fi ;;
    esac
}

# discard ID PATH
discard() {
    case $2 in
    code/?*) discard_code "$2" ;;
    secrets/?*) rm -f "$2" ".gpuyard/owners/$2" ;;
    podman/?*) ! podman image exists "localhost/gpuyard/${2#*/}" || podman rmi "localhost/gpuyard/${2#*/}" >/dev/null ;;
    images/?*.podman-hpc) { [ ! -f "$2" ] || bash -l "$PWD/$2" </dev/null >/dev/null; } && rm -f "$2" ;;
    images/?* | venvs/?*) rm -rf "$2" ;;
    esac && rm -rf "$2".*part ".gpuyard/builds/$1" ".gpuyard/builds/$1".*part && rm -f ".gpuyard/made/$1"
}

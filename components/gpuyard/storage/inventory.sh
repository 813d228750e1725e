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

# kind_of PATH sets `kind`. Each artifact's own inventory.sh has is_KIND, condition_of_KIND and discard_KIND.
kind_of() {
    for kind in ${ARTIFACT_KINDS:?}; do ! "is_$kind" "$1" || return 0; done
    return 1
}

condition() { kind_of "$1" && "condition_of_$kind" "$1"; }

# discard ID PATH
discard() {
    ! kind_of "$2" || "discard_$kind" "$2" || return
    rm -rf "$2".*part ".gpuyard/builds/$1" ".gpuyard/builds/$1".*part && rm -f ".gpuyard/made/$1"
}

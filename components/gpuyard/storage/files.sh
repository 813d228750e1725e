# shellcheck shell=sh
# Owned files on shared storage. Each has a record under .gpuyard/owners, of four lines: the stack, the
# resource, its instance, and the checksum that it was written with.

# checksum_of_input [large]: OpenSSL's is slower to start, and then several times as fast.
checksum_of_input() {
    sum=$(if [ -n "${1:-}" ] && command -v openssl >/dev/null; then exec openssl dgst -sha256 -r
    elif command -v sha256sum >/dev/null; then exec sha256sum
    else exec shasum -a 256; fi) && echo "${sum%% *}"
}

# checksum FILE [large]
checksum() { checksum_of_input "${2:-}" <"$1"; }

exists() { [ -e "$1" ] || [ -L "$1" ]; }

# True only if the path is certainly not there. One that we may not look at is not gone.
is_absent() {
    ! exists "$1" || return 1
    above=$1
    while above=${above%/*} && [ -n "$above" ] && ! exists "$above"; do :; done
    [ -x "${above:-/}" ]
}

# open_record FOLDER PATH
open_record() {
    file=$1/$2 record=$1/.gpuyard/owners/$2
    its_stack='' its_instance='' its_sum=''
    is_absent "$record" && return
    { IFS= read -r its_stack && read -r _ && read -r its_instance && read -r its_sum; } <"$record"
}

# titled FOLDER PATH prints the stack that a script names in its title, for when its record has been purged.
titled() {
    name=${2#*/}
    # shellcheck disable=SC2016 # The title has backquotes.
    sed -n '2s/^# .*, from the gpuyard stack \(.*\)\. `pulumi up` replaces edits made here\.$/\1/p' "$1/jobs/${name%.*}.sh" 2>/dev/null
}

keep_if_edited() {
    exists "$file" || return 0
    [ ! -L "$file" ] && [ "$(checksum "$file")" = "$its_sum" ] && return
    backup=$file.edited-$(date +%Y%m%d-%H%M%S)
    while exists "$backup"; do backup=$backup+; done
    cp -pP "$file" "$backup" || { rm -f "$backup"; return 1; }
    case ${file%/*} in */secrets) [ -L "$backup" ] || chmod go= "$backup" ;; esac
    echo "gpuyard-backup $backup"
}

# put FOLDER PATH PRIVATE STACK RESOURCE INSTANCE CONTENT
put() {
    open_record "$1" "$2" || return
    [ -n "$its_stack" ] || [ ! -f "$file" ] || [ "$(titled "$1" "$2")" != "$4" ] ||
        its_stack=$4 its_sum=$(printf %s "$7" | checksum_of_input)
    if [ -d "$file" ] || { [ "$its_stack" != "$4" ] && [ "$its_instance" != "$6" ] &&
        { [ -n "$its_stack" ] || exists "$file"; }; }; then
        echo "gpuyard-foreign $its_stack"
        return 1
    fi
    [ -d "${record%/*}" ] || mkdir -p "${record%/*}" || return
    [ -z "$3" ] || umask 077
    [ -d "${file%/*}" ] || mkdir -p "${file%/*}" || return
    new=${file%/*}/.${file##*/}.$6.part new_record=${record%/*}/.${record##*/}.$6.part
    trap 'rm -f "$new" "$new_record"' EXIT
    trap exit HUP PIPE TERM
    ! exists "$new" || rm -f "$new"
    # Through cat, which says why a write failed. dash's printf doesn't.
    printf %s "$7" | cat >"$new" && printf '%s\n' "$4" "$5" "$6" "$(checksum "$new")" | cat >"$new_record" || return
    # The record goes first: a file without one would be taken for someone else's.
    if [ -n "$its_stack" ]; then
        keep_if_edited && mv -f "$new_record" "$record" || return
    # A link fails if another stack got there just now. Not every file system has links.
    elif ! ln "$new_record" "$record" 2>/dev/null; then
        ! exists "$record" || { echo "gpuyard-foreign $(head -n 1 "$record")" && return 1; }
        mv "$new_record" "$record" || return
    fi
    mv -f "$new" "$file"
}

# remove FOLDER PATH INSTANCE
remove() {
    open_record "$1" "$2" || return
    [ "$its_instance" = "$3" ] || return 0
    keep_if_edited && rm -f "$file" && rm -f "$record" && echo gpuyard-removed
}

# retire FOLDER PATH INSTANCE STACK ID: leaves it to be removed with the artifacts, once no job needs it.
retire() {
    open_record "$1" "$2" || return
    [ "$its_instance" = "$3" ] || return 0
    keep_if_edited && mkdir -p "$1/.gpuyard/made" && printf '%s\n' "$4" "$2" >"$1/.gpuyard/made/$5"
}

# list FOLDER: the names that are taken with the stacks in their titles, a NUL, then a tar of the records and of the files they are for.
list() {
    is_absent "$1" && return
    cd "$1" || return
    for area in jobs secrets; do
        is_absent "$1/$area" || [ -r "$area" ] || { echo "$1/$area: Permission denied" >&2; return 1; }
        for name in "$area"/*; do
            if [ -f ".gpuyard/owners/$name" ]; then printf '%s\n' "$name"; elif exists "$name"; then printf '%s\t%s\n' "$name" "$(titled . "$name")"; fi
        done
    done
    printf '\0'
    is_absent "$1/.gpuyard/owners" && return
    names=$(for record in .gpuyard/owners/*/*; do
        [ -f "$record" ] || continue
        printf '%s\n' "$record"
        file=${record#.gpuyard/owners/}
        if [ -L "$file" ] || { [ -f "$file" ] && [ -r "$file" ]; }; then printf '%s\n' "$file"; fi
    done)
    [ -z "$names" ] || printf '%s\n' "$names" | tar -cf - -T -
}

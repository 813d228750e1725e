# shellcheck shell=sh
# Snapshots of code. Each holds .gpuyard-manifest, the checksums of its files, and .gpuyard-links.

sums() { if command -v sha256sum >/dev/null; then xargs -0 sha256sum; else xargs -0 shasum -a 256; fi; }

# in_manifest COLUMN: the lines of this snapshot's manifest that, from that column on, are on the input.
in_manifest() {
    awk -v column="$1" 'FILENAME != ".gpuyard-manifest" { seen[$0]; next } substr($0, column) in seen' - .gpuyard-manifest
}

# verified: of the manifest's lines on the input, those whose files have that checksum.
verified() { cut -c 67- | tr '\n' '\0' | sums 2>/dev/null | in_manifest 1; }

# unchanged: the lines whose files are still as they were sent. Only those touched since the manifest are read.
# A new link changes a file's change time, so a sealed snapshot, whose files are shared, goes by their modes and dates.
unchanged() {
    if [ -e .gpuyard-sealed ]; then set -- -newer .gpuyard-manifest -o -perm -200; else set -- -cnewer .gpuyard-manifest; fi
    if find . -prune \( "$@" \) >/dev/null 2>&1; then
        find . -type f ! \( "$@" \) | in_manifest 67
        find . -type f \( "$@" \) | in_manifest 67 | verified
    else
        verified <.gpuyard-manifest
    fi 2>/dev/null
}

# lacking FILE: the lines of the file that are not on the input.
lacking() { awk '!is_file { seen[$0]; next } !($0 in seen)' - is_file=1 "$1"; }

is_whole() { [ -f .gpuyard-manifest ] && [ "$(unchanged | wc -l)" = "$(wc -l <.gpuyard-manifest)" ]; }

# nearest_snapshot PATH: this very one, or else the newest of the same folder. Unless that is all there is to say, the
# lines of its manifest follow, then those whose files were altered, and then the programs of a sealed one.
nearest_snapshot() {
    name=${1##*/}
    base=$({ ls "$1/.gpuyard-manifest" || ls -t code/"${name%-*}"-????????????/.gpuyard-manifest records/.code/"${name%-*}"-????????????/.gpuyard-manifest; } 2>/dev/null | head -n 1)
    echo "${base%/*}"
    [ -n "$base" ] && cd "${base%/*}" || return 0
    altered=$(unchanged | lacking .gpuyard-manifest)
    [ -n "$altered" ] || [ "${base%/*}" != "$1" ] || return 0
    cat .gpuyard-manifest && printf '\0%s\0' "$altered" && cat .gpuyard-sealed 2>/dev/null
}

names_in() { cut -c 67- "$1" | tr '\n' '\0'; }

# assemble_snapshot PATH BASE [SEAL], with a tar of the new files and the lists on its input. It appears whole or not at all.
# The files of a sealed one are read-only, so it can share them with others. That doesn't hold root back.
assemble_snapshot() {
    # Its own, since the shell of a connection that was cut may still be at work.
    target=$PWD/$1 base=${2:+$PWD/$2} part=$PWD/$1.$$.part seal=${3:-}
    [ "$seal" != unless-root ] || [ "$(id -u)" != 0 ] || seal=
    [ ! -d "$target" ] || [ -e "$target/.gpuyard-sealed" ] || seal=
    trap 'rm -rf "$part"' EXIT
    trap exit HUP PIPE TERM
    rm -rf "$target".*part
    mkdir -p "$part" && cd "$part" && tar -xmof - && : >.gpuyard-reused || return
    [ -z "$base" ] || lacking "$base/.gpuyard-manifest" <.gpuyard-dropped >.gpuyard-reused || return
    if [ -s .gpuyard-reused ] && ! { [ -n "$seal" ] && [ -e "$base/.gpuyard-sealed" ] && ln "$base/.gpuyard-sealed" .gpuyard-probe 2>/dev/null; }; then
        cut -c 67- .gpuyard-reused | (cd "$base" && tar -cf - -T -) | tar -xmof - || return
        cat .gpuyard-reused >>.gpuyard-manifest && : >.gpuyard-reused || return
    fi
    find . -type f ! -name .gpuyard-probe -exec chmod a-x,u+w {} + || return
    change_modes +x <.gpuyard-programs
    [ "$(verified <.gpuyard-manifest | wc -l)" = "$(wc -l <.gpuyard-manifest)" ] ||
        { echo "A file changed while it was being sent." >&2 && return 1; }
    [ ! -s .gpuyard-reused ] || names_in .gpuyard-reused | (cd "$base" && xargs -0 cp -l --parents -t "$part") || return
    cat .gpuyard-reused >>.gpuyard-manifest || return
    [ -z "$seal" ] || { find . -type f -perm /222 ! -name '.gpuyard-*' -exec chmod a-w {} + && mv .gpuyard-programs .gpuyard-sealed; } || return
    rm -f .gpuyard-programs .gpuyard-reused .gpuyard-dropped .gpuyard-probe
    if [ -d "$target" ]; then mend_snapshot; else touch .gpuyard-manifest && mv "$part" "$target"; fi
}

# One that is there already may hold a job's files. Prints the backups of those that are replaced.
mend_snapshot() {
    find . ! -type d ! -name '.gpuyard-*' | while IFS= read -r file; do
        old=$target/${file#./}
        if { [ -L "$file" ] && [ -L "$old" ]; } || cmp -s "$file" "$old"; then continue; fi
        backup=$old.edited-$(date +%Y%m%d-%H%M%S)
        [ ! -e "$old" ] || { mv "$old" "$backup" && echo "$backup"; } || exit
        mkdir -p "${old%/*}" && mv "$file" "$old" || exit
    done && touch .gpuyard-manifest && mv -f .gpuyard-* "$target"
}

# live_listing PATH: a server's folder of code. Its version, then the lines of its manifest whose files are there.
live_listing() {
    cd "$1" 2>/dev/null && [ -f .gpuyard-version ] || return 0
    cat .gpuyard-version
    while IFS= read -r line; do if [ -e "${line#*  }" ]; then printf '%s\n' "$line"; else echo missing; fi; done <.gpuyard-manifest
}

# live_condition, in a server's folder of code: its version, and `missing` if a file is.
live_condition() { live_listing . | sed -n '1p; /^missing$/{p;q;}' | tr '\n' ' '; }

change_modes() { tr '\n' '\0' | xargs -0 chmod "$1" 2>/dev/null; }
as_it_was_sent() { (cd "$target" && printf '%s\0' "$1" | sums | grep -qsFxf .gpuyard-manifest); }

# update_live PATH, with a tar of the changed files and the lists on its input. Prints the backups that it makes.
update_live() {
    target=$PWD/$1 part=$PWD/$1.part
    trap 'rm -rf "$part"' EXIT
    rm -rf "$part" && mkdir -p "$part" "$target" && cd "$part" && tar -xmof - || return
    while IFS= read -r file; do ! as_it_was_sent "$file" || rm "$target/$file"; done <.gpuyard-removed
    find . ! -type d ! -name '.gpuyard-*' | while IFS= read -r file; do
        old=$target/${file#./}
        if [ -e "$old" ] && [ ! -L "$old" ] && ! cmp -s "$file" "$old" && ! as_it_was_sent "$file"; then
            backup=$old.edited-$(date +%Y%m%d-%H%M%S)
            mv "$old" "$backup" && echo "$backup" || exit
        fi
        [ ! -L "$old" ] || rm "$old"
        mkdir -p "${old%/*}" && mv -f "$file" "$old" || exit
    done || return
    cut -c 67- .gpuyard-manifest | grep -vxFf .gpuyard-programs | (cd "$target" && change_modes a-x)
    (cd "$target" && change_modes +x) <.gpuyard-programs
    mv .gpuyard-links .gpuyard-manifest .gpuyard-version "$target"
}

is_code() { case $1 in code/?*) ;; *) return 1 ;; esac; }
condition_of_code() { cd "$1" && if [ -f .gpuyard-version ]; then live_condition; else is_whole && echo whole; fi; }

# Whatever a job wrote or changed in a snapshot stays.
discard_code() (
    cd "$1" 2>/dev/null && [ -f .gpuyard-manifest ] || exit 0
    if [ -e .gpuyard-sealed ]; then unchanged; else verified <.gpuyard-manifest; fi | names_in - | xargs -0 rm -f
    while IFS= read -r link; do [ ! -L "$link" ] || rm "$link"; done <.gpuyard-links
    rm -f .gpuyard-manifest .gpuyard-links .gpuyard-version .gpuyard-sealed .gpuyard-large
    find . -name __pycache__ -type d -prune -exec rm -rf {} +
    cd .. && find "${1##*/}" -depth -type d -exec rmdir {} + 2>/dev/null
    exit 0
)

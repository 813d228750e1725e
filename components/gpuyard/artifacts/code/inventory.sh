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
unchanged() {
    if find . -prune -cnewer . >/dev/null 2>&1; then
        find . -type f ! -cnewer .gpuyard-manifest | in_manifest 67
        find . -type f -cnewer .gpuyard-manifest | in_manifest 67 | verified
    else
        verified <.gpuyard-manifest
    fi 2>/dev/null
}

is_whole() { [ -f .gpuyard-manifest ] && [ "$(unchanged | wc -l)" = "$(wc -l <.gpuyard-manifest)" ]; }

# nearest_snapshot PATH: this very one or else the newest of the same folder, then what is unchanged in it.
nearest_snapshot() {
    base=$({ ls "$1/.gpuyard-manifest" || ls -t "${1%-*}"-????????????/.gpuyard-manifest; } 2>/dev/null | head -n 1)
    echo "${base%/*}"
    [ -n "$base" ] && cd "${base%/*}" && unchanged
}

# assemble_snapshot PATH BASE, with a tar of the other files and the lists on its input. It appears whole or not at all.
assemble_snapshot() {
    # Its own, since the shell of a connection that was cut may still be at work.
    target=$PWD/$1 base=${2:+$PWD/$2} part=$PWD/$1.$$.part
    trap 'rm -rf "$part"' EXIT
    trap exit HUP PIPE TERM
    rm -rf "$target".*part
    mkdir "$part" && cd "$part" && tar -xmof - || return
    [ -z "$base" ] || (cd "$base" && tar -cf - -T "$part/.gpuyard-reused") | tar -xmof - || return
    find . -type f -exec chmod a-x {} + || return
    [ ! -s .gpuyard-programs ] || tr '\n' '\0' <.gpuyard-programs | xargs -0 chmod +x || return
    rm .gpuyard-programs .gpuyard-reused
    [ "$(verified <.gpuyard-manifest | wc -l)" = "$(wc -l <.gpuyard-manifest)" ] ||
        { echo "A file changed while it was being sent." >&2 && return 1; }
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
    done && touch .gpuyard-manifest && mv .gpuyard-links .gpuyard-manifest "$target"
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
    verified <.gpuyard-manifest | cut -c 67- | tr '\n' '\0' | xargs -0 rm -f
    while IFS= read -r link; do [ ! -L "$link" ] || rm "$link"; done <.gpuyard-links
    rm -f .gpuyard-manifest .gpuyard-links .gpuyard-version
    find . -name __pycache__ -type d -prune -exec rm -rf {} +
    cd .. && find "${1##*/}" -depth -type d -exec rmdir {} + 2>/dev/null
    exit 0
)

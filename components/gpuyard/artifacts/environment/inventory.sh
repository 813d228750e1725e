# shellcheck shell=sh
is_environment() { case $1 in envs/?*) ;; *) return 1 ;; esac; }

# The file `complete` lists a sample of its files, since a purge takes them one by one.
condition_of_environment() {
    cd "$1" && [ -s complete ] || return
    while IFS= read -r file; do [ -e "$file" ] || return; done <complete
    echo whole
}

discard_environment() { rm -f "$1/complete" && rm -rf "$1"; }

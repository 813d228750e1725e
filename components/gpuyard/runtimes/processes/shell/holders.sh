# shellcheck shell=bash
# A file here stands for a container. It has the run, its tag, its GPUs, and the number and the birth of its script.
holders_folder=$HOME/.gpuyard-$(uname -n).runs

# Every process that a job starts inherits this variable, even one that leaves its session.
processes_of() { grep -lzxF "GPUYARD_HOLDER=$holders_folder/$1" /proc/[0-9]*/environ 2>/dev/null | cut -d / -f 3; }

# This prints the name and the line of each whose script or processes are still there.
holders() {
    local file run tag gpus pid birth
    for file in "$holders_folder"/*; do
        { read -r run tag gpus pid birth <"$file"; } 2>/dev/null || continue
        if [ "$(cut -d ' ' -f 22 "/proc/$pid/stat" 2>/dev/null)" = "$birth" ] || [ -n "$(processes_of "${file##*/}")" ]; then
            echo "${file##*/} $run $tag $gpus"
        fi
    done
}

names_in_run() { holders | awk -v run="$1" '$2 == run { print $1 }'; }

# end_processes NAME SECONDS. The oldest is the supervisor, which passes TERM on.
end_processes() {
    local left oldest deadline=$((SECONDS + $2))
    oldest=$(cat "$holders_folder/.$1" 2>/dev/null)
    left=$(processes_of "$1")
    # shellcheck disable=SC2086 # Each number is a word.
    if grep -qx "${oldest:-none}" <<<"$left"; then kill "$oldest"; else kill $left; fi 2>/dev/null
    while left=$(processes_of "$1") && [ -n "$left" ]; do
        # shellcheck disable=SC2086
        ((SECONDS < deadline)) || kill -9 $left 2>/dev/null
        ((SECONDS < deadline + 30)) || return 1
        sleep 0.2
    done
}

# enter_run RUN SCRIPT runs the script with the variables that the run's command was started with.
enter_run() {
    local name variables
    name=$(names_in_run "$1" | tail -n 1)
    mapfile -d '' variables <"/proc/$(cat "$holders_folder/.$name")/environ" || exit
    exec env -i "${variables[@]}" ${TERM:+"TERM=$TERM"} bash -ec "$2"
}

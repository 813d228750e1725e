# shellcheck shell=sh
# A marker in a job's folder of runs names the version that was last submitted. It is written before the run is
# started and again after, so an `up` that is killed in between submits nothing twice.

# gpuyard_mark FOLDER VERSION WORDS
gpuyard_mark() { mkdir -p "$1" && echo "$2 $3" >"$1/version.part" && mv "$1/version.part" "$1/version"; }

# gpuyard_marked FOLDER VERSIONS prints the marker's words, if it is for one of these versions.
gpuyard_marked() {
    { read -r version words <"$1/version"; } 2>/dev/null || return 0
    case " $2 " in *" $version "*) echo "$words" ;; esac
}

# gpuyard_begin_submission FOLDER [.TOKEN] says there, until this shell ends, that a submission is under way. From here on
# it doesn't depend on its connection. It never begins if its client has given up on it meanwhile.
gpuyard_begin_submission() {
    gpuyard_under_way=$1/submitting${2:-}
    mkdir -p "$1" && (if [ -n "${2:-}" ]; then set -C; fi && echo "$(uname -n) $$" >"$gpuyard_under_way") || exit
    trap 'rm -f "$gpuyard_under_way" ${gpuyard_copy:+"$gpuyard_copy"}' EXIT
    trap : HUP PIPE
}

# gpuyard_await_submission FOLDER [.TOKEN]. A process on another login node can't be seen, and is given five minutes.
gpuyard_await_submission() {
    [ -z "${2:-}" ] || (mkdir -p "$1" && set -C && : >"$1/submitting$2") 2>/dev/null
    for file in "$1/submitting${2:-}"*; do
        while { read -r host pid <"$file"; } 2>/dev/null && [ -n "$(find "$file" -mmin -5)" ] &&
            { [ "$host" != "$(uname -n)" ] || kill -0 "$pid" 2>/dev/null; }; do sleep 1; done
    done
}

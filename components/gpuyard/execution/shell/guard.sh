# shellcheck shell=sh
# These notice the failures that `set -e` overlooks, before a `|` or an `&&`.
gpuyard_stages=${GPUYARD_LIVE:-/tmp}/stages.$$.${NODE_RANK:-0}.${RANK:-0}
gpuyard_doubt() { echo "gpuyard: $1." >&2 && { printf '%s\n' "$1" >>"${GPUYARD_LIVE:-/dev/null}/doubts"; } 2>/dev/null || :; }

# gpuyard_stage must|should|asks LABEL watches the subshell that it is in. Status 141 means that the reader had enough.
gpuyard_stage() {
    gpuyard_verb=$1 gpuyard_label=$2
    trap 'exit 143' TERM
    trap 'gpuyard_status=$?; case $gpuyard_status.$gpuyard_verb in 0.* | 141.* | 143.* | 1.asks) ;;
        *) printf "%s\n" "$gpuyard_verb $gpuyard_status $gpuyard_label" >>"$gpuyard_stages" ;; esac' EXIT
}

gpuyard_piped() {
    gpuyard_status=$?
    [ -s "$gpuyard_stages" ] || return "$gpuyard_status"
    while read -r gpuyard_verb gpuyard_exit gpuyard_label; do
        gpuyard_doubt "\`$gpuyard_label\` failed with status $gpuyard_exit"
        [ "$gpuyard_verb" != must ] || gpuyard_status=$gpuyard_exit
    done <"$gpuyard_stages"
    : >|"$gpuyard_stages"
    return "$gpuyard_status"
}

# gpuyard_failed must|should LABEL
gpuyard_failed() {
    gpuyard_status=$?
    gpuyard_doubt "\`$2\` failed with status $gpuyard_status"
    [ "$1" != must ] || exit "$gpuyard_status"
    return "$gpuyard_status"
}

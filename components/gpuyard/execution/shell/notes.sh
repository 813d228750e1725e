# shellcheck shell=bash
# `gpuyard status` reads these notes, so it is right without a scheduler's accounting too.

# gpuyard_note EVENT [WORDS]. The note is renamed into place, so that no reader sees half of it.
gpuyard_note() {
    local notes=$GPUYARD_DIR/.gpuyard/runs/$gpuyard_job/$RUN_ID
    local draft=$notes.$HOSTNAME.$BASHPID
    mkdir -p "${notes%/*}" && echo "$(date +%s) ${2:-}" >"$draft" && mv "$draft" "$notes@$1"
}

# gpuyard_note_exit STATUS [WORDS] records the end of a run, or of one of its points.
gpuyard_note_exit() { gpuyard_note "exit${gpuyard_point:+.$gpuyard_point}" "$1 $gpuyard_points${2:+ $2}"; }

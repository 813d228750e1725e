# shellcheck shell=sh

# gpuyard_announce NODES opens the log. `gpuyard logs` knows this line by its form, and keeps it off standard output.
gpuyard_announce() {
    printf 'gpuyard: run %s | nodes: %s | GPUs on each: %s | image: %s\n' \
        "$gpuyard_job@${gpuyard_run_id:-$RUN_ID}${gpuyard_point:+, point $gpuyard_point}" "$1" "$gpuyard_gpus" "$gpuyard_image" >&2
}

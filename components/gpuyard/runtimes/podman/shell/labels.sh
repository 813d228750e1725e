# shellcheck shell=bash

# list_labels FORMAT OPTION... is `podman ps`, with <NAME> for the label gpuyard.NAME.
# Podman 4 knows only the first way to ask for a label, and Podman 6 only the second.
list_labels() {
    local way listing
    for way in 'index .Labels' .Label; do
        # shellcheck disable=SC2001 # It replaces by a group.
        listing=$(podman ps "${@:2}" --format "$(sed "s/<\([a-z]*\)>/{{$way \"gpuyard.\1\"}}/g" <<<"$1")" 2>/dev/null) || continue
        [ -z "$listing" ] || echo "$listing"
        return 0
    done
    podman ps "${@:2}" --quiet >/dev/null
    return 125
}

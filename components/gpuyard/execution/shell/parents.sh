# shellcheck shell=bash

# Each run that this one came after has noted its folder by now. One of the first release had the job's.
gpuyard_find_parents() {
    local parent name words
    for parent in "${gpuyard_parents[@]}"; do
        name=${parent%%@*}
        # This is its rehearsal.
        [ "$name" != "$gpuyard_job" ] || continue
        { read -r _ words <"$GPUYARD_DIR/.gpuyard/runs/$name/${parent#*@}@folders"; } 2>/dev/null || words=$GPUYARD_DIR/results/$name:
        name=${name^^}
        gpuyard_parent_folders+=("${words%:*}") gpuyard_variables+=("OUTPUT_DIR_OF_${name//[^A-Z0-9]/_}")
        export "OUTPUT_DIR_OF_${name//[^A-Z0-9]/_}=${words%:*}"
    done
    [ -z "${gpuyard_parent_folders:-}" ] || { export PARENT_OUTPUT_DIR=${gpuyard_parent_folders[0]} && gpuyard_variables+=(PARENT_OUTPUT_DIR); }
}

# gpuyard_each_parent F calls F FOLDER FOLDER for each that the container doesn't have at that path yet.
gpuyard_each_parent() {
    local folder gpuyard_targets=":$OUTPUT_DIR:"
    gpuyard_each_mount gpuyard_add_target
    for folder in "${gpuyard_parent_folders[@]}"; do
        [ ! -d "$folder" ] || [[ $gpuyard_targets == *":$folder:"* ]] || "$1" "$folder" "$folder"
        gpuyard_targets+=$folder:
    done
}
gpuyard_add_target() { gpuyard_targets+=$2:; }

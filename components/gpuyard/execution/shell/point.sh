# shellcheck shell=bash

# From the number in gpuyard_point, this sets ARRAY_INDEX, adds the point's own folder to OUTPUT_DIR,
# and lists its NAME=VALUE pairs in gpuyard_point_values.
gpuyard_choose_point() {
    local separator=/ gpuyard_point=${gpuyard_only_points[gpuyard_point]:-$gpuyard_point}
    gpuyard_point_values=()
    gpuyard_each_swept_variable gpuyard_choose_value
    export ARRAY_INDEX=$((${gpuyard_array:-0} ? gpuyard_point % gpuyard_array : gpuyard_point))
    OUTPUT_DIR+=${gpuyard_array:+/$ARRAY_INDEX}
}

# gpuyard_choose_value NAME STRIDE VALUE FOLDER [VALUE FOLDER]... The value changes every STRIDE points.
gpuyard_choose_value() {
    local name=$1
    shift $((2 + gpuyard_point / $2 % ($# / 2 - 1) * 2))
    # A folder's name has at most 255 bytes, so the rest goes into a folder within it.
    local folder=${OUTPUT_DIR##*/}
    ((${#folder} + 1 + ${#2} <= 255)) || separator=/
    gpuyard_point_values+=("$name=$1") OUTPUT_DIR+=$separator$2 separator=_
}

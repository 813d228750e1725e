# shellcheck shell=sh
# The code's folder ends with its pod, so what the job wrote there is copied to its output, where `fetch` finds it.

# Whatever is newer than this was written by the job.
touch -t 200001020000 "$gpuyard_own/unpacked" && find "$CODE_DIR" -type f -exec touch -t 200001010000 {} + 2>/dev/null || true

kept=$OUTPUT_DIR/.gpuyard/workdir
[ "$NODE_RANK" = 0 ] || kept=$kept/node-$NODE_RANK
[ "${GPUYARD_RESUMES:-}$RESTART_COUNT" = 0 ] || [ ! -d "$kept" ] || (cd "$kept" && find . -type f | while IFS= read -r file; do
    [ -e "$CODE_DIR/$file" ] || { mkdir -p "$CODE_DIR/${file%/*}" && cp "$file" "$CODE_DIR/$file"; }
done) || true

save_workdir() (
    cd "$CODE_DIR" && written=$(find . -name __pycache__ -prune -o -type f -newer "$gpuyard_own/unpacked" -print) 2>/dev/null || exit 0
    [ -n "$written" ] || exit 0
    mkdir -p "$kept" && printf '%s\n' "$written" | while IFS= read -r file; do
        mkdir -p "$kept/${file%/*}" && cp -f "$file" "$kept/$file" || exit
    done && exit
    echo "what it wrote among its code can't be copied out" | tee -a "$GPUYARD_LIVE/doubts" >&2
)

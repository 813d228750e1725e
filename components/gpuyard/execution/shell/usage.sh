# shellcheck shell=sh

# gpuyard_start_sampler PID RANK GPUS measures this node's GPUs, and the processes that have GPUYARD_SAMPLED set to
# $gpuyard_sampled, until it is stopped or PID is gone. GPUS lists those that are the run's, where it sees others too.
gpuyard_start_sampler() {
    (
        set +e
        unset GPUYARD_SAMPLED
        pause=1 record=$GPUYARD_DIR/records/$gpuyard_job/$gpuyard_run_id
        # BusyBox's grep sees past a NUL with a pattern, and not with a fixed string.
        mark=GPUYARD_SAMPLED=$(printf %s "$gpuyard_sampled" | sed 's/[[*\\]/./g')
        mkdir -p "${record%/*}" && exec >>"$record.usage.${gpuyard_point:-0}.$2" || exit
        echo "node $(uname -n) $3"
        while kill -0 "$1"; do
            gpuyard_sample "$mark"
            [ "$2" != 0 ] || [ "$pause" -lt 8 ] || gpuyard_note_point alive
            sleep "$pause"
            pause=$((pause < 16 ? pause * 2 : 30))
        done
    ) </dev/null >/dev/null 2>&1 &
    gpuyard_sampler=$!
}

# A shell that has only just been forked may lose a TERM, and the run would then wait for ever.
gpuyard_stop_sampler() {
    [ -n "${gpuyard_sampler:-}" ] || return 0
    # shellcheck disable=SC2046 # These are numbers.
    { kill -9 "$gpuyard_sampler" $(cat "/proc/$gpuyard_sampler/task/$gpuyard_sampler/children"); wait "$gpuyard_sampler"; } 2>/dev/null || :
    gpuyard_sampler=
}

# A line has the time and, if any process was found, their CPU time in ticks and their peak memory in KB.
gpuyard_sample() {
    # shellcheck disable=SC2046 # These paths hold no space.
    echo "at $(date +%s) $(cat /dev/null $(grep -ls "$1" /proc/[0-9]*/environ | sed 's/environ$/stat/; p; s/$/us/') | awk '
        /^[0-9]+ \(/ { sub(/.*\) /, ""); ticks += $12 + $13 + $14 + $15 }
        /^VmHWM:/ { kb += $2 }
        END { if (kb) printf "%.0f %.0f", ticks, kb }')"
    [ "$gpuyard_gpus" != 0 ] || return 0
    if command -v nvidia-smi >/dev/null; then
        timeout 20 nvidia-smi --query-gpu=index,uuid,utilization.gpu,memory.used,memory.total,name --format=csv,noheader,nounits | sed 's/^/nvidia /'
    elif command -v rocm-smi >/dev/null; then
        timeout 20 rocm-smi --showuse --showmeminfo vram --showproductname --csv | sed 's/^/rocm /'
    fi
}

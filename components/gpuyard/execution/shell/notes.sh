# shellcheck shell=sh
# `gpuyard status` reads these notes, so it is right without a scheduler's accounting too.

# gpuyard_note EVENT [WORDS]. It is signed with the stack and the token, since an id alone may be given out again.
# It is renamed into place, so that no reader sees half of it.
gpuyard_note() (
    noted=$GPUYARD_DIR/.gpuyard/runs/$gpuyard_job/$gpuyard_run_id token=
    # shellcheck disable=SC3028 # Only a pod has a shell without these, and it writes each note once.
    draft=$noted.${HOSTNAME:-}.${BASHPID:-$1}
    case ${gpuyard_tag:-} in *.*) token=${gpuyard_tag#*.} ;; esac
    [ -d "${noted%/*}" ] || mkdir -p "${noted%/*}" || exit
    printf '%s\n' "$(date +%s)${gpuyard_owner:+.$gpuyard_owner.$token} ${2:-}" >"$draft" && mv "$draft" "$noted@$1"
)

# gpuyard_note_point EVENT [WORDS] is for what each point of a run has of its own.
gpuyard_note_point() { gpuyard_note "$1${gpuyard_point:+.$gpuyard_point}" "${2:-}"; }

gpuyard_note_exit() { gpuyard_note_point exit "$1 ${gpuyard_points_in_run:-$gpuyard_points}${2:+ $2}"; }
gpuyard_note_folders() { gpuyard_note folders "$OUTPUT_DIR:${gpuyard_code:-}"; }
gpuyard_note_doubts() { [ ! -s "$GPUYARD_LIVE/doubts" ] || gpuyard_note_point doubt "$(tail -n 1 "$GPUYARD_LIVE/doubts")"; }

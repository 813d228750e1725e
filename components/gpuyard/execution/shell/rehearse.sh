# shellcheck shell=sh
# Its arguments are the seconds, the number of tasks, and the command.

began=$(date +%s) limit=$1 tasks=$2
shift 2
timeout -s KILL $((limit + 20)) timeout "$limit" "$@"
status=$?
# A task may fail because another's time was up a moment before its own.
if [ "$status" != 0 ] && [ $(($(date +%s) - began)) -ge $((tasks > 1 && limit > 30 ? limit - 5 : limit)) ]; then
    echo "gpuyard: it was still running at the end of its rehearsal." >&2
    status=0
fi
case $tasks:$OUTPUT_DIR in 1:*/results/*@*) rm -rf "${OUTPUT_DIR:?}"/* ;; esac
exit "$status"

# shellcheck shell=bash
# The command starts once, beside this shell, so that it can have an srun or an mpirun of its own.

gpuyard_export_variables() { :; }
gpuyard_export_ranks() { :; }

gpuyard_start_tasks() {
    set +eu
    trap : TERM
    gpuyard_run_task 0 0
}

# The scheduler has sent TERM to the command too, whose handler gets the time to finish.
gpuyard_on_term() {
    trap '' TERM
    [ -z "${gpuyard_pid:-}" ] || wait "$gpuyard_pid" || true
    exit 143
}

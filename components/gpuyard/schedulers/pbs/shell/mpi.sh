# shellcheck shell=bash

# An mpirun that was built without PBS's library would log in to the nodes, outside the job.
gpuyard_prepare_mpirun() {
    local real remote=$GPUYARD_LIVE/rsh
    real=$(PATH=$PATH:${PBS_EXEC:-/opt/pbs}/bin command -v pbs_tmrsh) || return 0
    # A launcher expects a shell at the far end, which pbs_tmrsh doesn't start.
    # shellcheck disable=SC2016
    printf '#!/bin/bash\nexec %q "$1" /bin/bash -c "${*:2}"\n' "$real" >"$remote" && chmod +x "$remote"
    export OMPI_MCA_plm_rsh_agent=${OMPI_MCA_plm_rsh_agent-$remote}
    [ -n "${HYDRA_LAUNCHER:-}" ] || export HYDRA_LAUNCHER=rsh HYDRA_LAUNCHER_EXEC=$remote
}

gpuyard_saving_if_stopped() { "$@"; }

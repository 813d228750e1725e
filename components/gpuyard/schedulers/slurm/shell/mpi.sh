# shellcheck shell=bash

gpuyard_prepare_mpirun() { :; }

# gpuyard_launch_mpi FLAVOUR FUNCTION... The flavour `default` is the site's MpiDefault.
gpuyard_launch_mpi() {
    [ "$1" = default ] || export SLURM_MPI_TYPE=$1
    # A PMIx in an image seldom has the node's version or its munge, and needs neither with these.
    [ -z "${GPUYARD_IMAGE:-}" ] || export PMIX_MCA_gds=${PMIX_MCA_gds-hash} PMIX_MCA_psec=${PMIX_MCA_psec-native}
    gpuyard_srun "${@:2}"
}

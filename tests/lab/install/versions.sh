# shellcheck shell=bash disable=SC2034
# What the lab is made of, and how to tell what is installed already.
PULUMI_VERSION=3.277.0
OLDER_PULUMI_VERSION=3.125.0
PLUGIN_VERSION=4.25.0                              # must equal pulumi-kubernetes's in pyproject.toml
PLUGIN_REVISION=v4.0.0-20260115033456-f47bc2d6f199 # the Go module's name for the commit tagged v4.25.0
GO_VERSION=1.26.6                                  # at least

# The conda-forge packages of each prefix under $TOOLS.
declare -A CONDA=(
    [kubernetes]="kubernetes-server=1.34.3 kubernetes-node=1.34.3 kubernetes-client=1.34.3
        etcd=3.4.16 coredns=1.8.4 traefik=3.7.1"
    [apptainer]="apptainer=1.4.5 shellcheck"
    [actionlint]="actionlint"
    [singularity]="singularity=3.8.6"
    [lmod]="lmod"
    [pulumi-older]="pulumi-core=$OLDER_PULUMI_VERSION pulumi-sdk-python"
    [go]="go-nocgo"
)

APT=(
    busybox-static ca-certificates catatonit curl git iproute2 openssl procps python3 python3-pip python3-venv socat
    # Kubernetes, the registry and the base image
    apache2-utils conntrack containerd containernetworking-plugins debian-archive-keyring docker-registry
    iptables mmdebstrap runc
    # Podman, also rootless
    fuse-overlayfs fuse3 podman slirp4netns uidmap
    # Slurm and SSH
    environment-modules mariadb-server munge openssh-client openssh-server rsync slurm-client slurmctld slurmd
    slurmdbd squashfs-tools tcsh tini
    # MPI, one-time codes and Kerberos
    krb5-admin-server krb5-kdc krb5-user libpam-oath libpmix2 mpich oathtool openmpi-bin
)

at_least() { printf '%s\n' "$2" "$1" | sort -VC; } # VERSION MINIMUM

# current_pulumi: print the path of a whole Pulumi CLI that is newer than conda-forge's: ours, or the user's.
current_pulumi() {
    local cli version
    while read -r cli; do
        cli=$(realpath -qe -- "$cli") || continue
        [[ -x ${cli%/*}/pulumi-language-python && -e ${cli%/*}/pulumi-language-python-exec ]] || continue
        version=$(PULUMI_SKIP_UPDATE_CHECK=true "$cli" version 2>/dev/null </dev/null) || continue
        at_least "$OLDER_PULUMI_VERSION" "${version#v}" || { echo "$cli" && return; }
    done < <(echo "$TOOLS/pulumi-current/pulumi"; type -ap pulumi; echo "${PULUMI_HOME:-$HOME/.pulumi}/bin/pulumi")
    return 1
}

# has_prefix NAME: the installer writes a prefix's history last, so a half-made one does not pass.
has_prefix() {
    local spec
    for spec in ${CONDA[$1]}; do
        grep -qsE "^\+.*::${spec/=/-}-" "$TOOLS/$1/conda-meta/history" || return
    done
}

conda_tool() {
    local tool
    for tool in micromamba "${MAMBA_EXE:-}" "$TOOLS/micromamba" mamba conda; do
        type -P "$tool" && return
    done
    return 1
}

has_plugin() {
    local dir=${PULUMI_HOME:-$HOME/.pulumi}/plugins/resource-kubernetes-v$PLUGIN_VERSION
    [[ -x $dir/pulumi-resource-kubernetes && ! -e $dir.partial ]]
}

may_download() { [[ ${LAB_NO_DOWNLOADS:-0} == 0 ]]; }
download() { may_download && curl -fsSL --connect-timeout 15 --speed-limit 1000 --speed-time 60 -o "$2" "$1"; } # URL FILE
MICROMAMBA_HELP="https://mamba.readthedocs.io/en/latest/installation/micromamba-installation.html"

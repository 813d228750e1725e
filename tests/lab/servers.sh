#!/usr/bin/env bash
# servers.sh up TOOLS | down | credentials: root's part of starting and stopping the lab.
set -euo pipefail
source "$(dirname "$0")/common.sh"
need_root
umask 022
mkdir -p "$WORK"
# One at a time. With --close, the daemons do not inherit the lock.
[[ -n ${LAB_LOCKED:-} ]] || LAB_LOCKED=1 exec flock --close "$WORK" "$LAB/servers.sh" "$@"
cd /
export PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
unset CONTAINER_HOST CONTAINER_CONNECTION REGISTRY_AUTH_FILE

down() {
    local status=0
    "$LAB/hpc/down.sh" || status=$?
    "$LAB/k8s/down.sh" || status=$?
    return $status
}

case $1 in
up)
    k8s_running || hpc_running || trap down EXIT # a cold start that fails leaves nothing running
    PATH=$2/kubernetes/bin:$PATH "$LAB/k8s/up.sh"
    "$LAB/k8s/base-image.sh"
    "$LAB/hpc/up.sh" "$2/apptainer" "$2/singularity" "$2/lmod"
    chown "${SUDO_UID:-0}" "$HPC_DIR/noise" # tests write there
    trap - EXIT
    ;;
down) down ;;
credentials) # as a tar file on stdout, so that the user, not root, writes to the checkout
    tar -c -C "$K8S_DIR" {admin,student}.kubeconfig -C "$K8S_DIR/pki" registry-password \
        -C "$HPC_DIR" known_hosts -C "$HPC_DIR/keys" alice alice.keytab authority authority.pub
    ;;
*) die "usage: servers.sh up TOOLS | down | credentials" ;;
esac

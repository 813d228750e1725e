#!/usr/bin/env bash
# Point `system` at the root whose /usr the hosts get: the machine's, or that of the Debian release in LAB_SYSTEM.
set -euo pipefail
source "$(dirname "$0")/lib.sh"
PACKAGES=busybox-static,catatonit,environment-modules,fuse-overlayfs,fuse3,iproute2,krb5-admin-server,krb5-kdc,krb5-user
PACKAGES+=,libpam-oath,mariadb-server,munge,openssh-server,passt,podman,procps,python3,runc,slirp4netns,slurm-client
PACKAGES+=,slurmctld,slurmd,slurmdbd,squashfs-tools,tcsh,tini,uidmap,util-linux
cd "$W"
if [[ -n ${LAB_SYSTEM:-} && ! -d $LAB_SYSTEM ]]; then
    # shellcheck disable=SC2016
    mirror=${LAB_DEBIAN_MIRROR:-$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p)}
    rm -rf --one-file-system "$LAB_SYSTEM.part"
    unshare --mount mmdebstrap --variant=apt "--include=$PACKAGES" "$LAB_SYSTEM" "$LAB_SYSTEM.part" ${mirror:+"deb $mirror $LAB_SYSTEM main"}
    mv "$LAB_SYSTEM.part" "$LAB_SYSTEM"
fi
ln -sfn "${LAB_SYSTEM:-/}" system
# A newer Podman would change the format of the older one's store.
for host in node1 node2; do
    mkdir -p "disks/$host${LAB_SYSTEM:-}"
    [[ -L $host ]] || rm -rf "$host"
    ln -sfn "disks/$host${LAB_SYSTEM:-}" "$host"
done

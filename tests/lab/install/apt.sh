#!/usr/bin/env bash
# apt.sh PACKAGE...: install them without starting their services, now or at the next boot.
# The lab runs its own copies, and Debian's registry would take port 5000.
set -euo pipefail
source "$(dirname "$0")/../common.sh"
need_root

policy=/usr/sbin/policy-rc.d
saved=$policy.before-gpuyard
marker="# Put here by gpuyard's lab while it installs packages."
restore_policy() {
    ! grep -qsxF "$marker" $policy || rm $policy
    [[ ! -e $saved && ! -L $saved ]] || mv $saved $policy
}
enabled_units() {
    find /etc/systemd/system -path '*.wants/*' -printf '%f\n' 2>/dev/null |
        grep -E '^(cni-dhcp|containerd|docker|docker-registry|krb5.*|mariadb|munge|podman.*|slurm.*|ssh)\.' | sort -u || true
}
finish() {
    restore_policy
    if have systemctl; then comm -13 <(echo "$before") <(enabled_units) | xargs -r systemctl --quiet disable; fi
}

before=$(enabled_units)
restore_policy # in case an earlier run was killed
trap finish EXIT
[[ ! -e $policy && ! -L $policy ]] || mv $policy $saved
printf '#!/bin/sh\n%s\nexit 101\n' "$marker" | install -m 755 /dev/stdin $policy

export DEBIAN_FRONTEND=noninteractive
apt-get -qq update </dev/null
apt-get -qq -o DPkg::Lock::Timeout=300 install --no-install-recommends "$@" </dev/null

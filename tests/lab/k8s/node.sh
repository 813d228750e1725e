#!/usr/bin/env bash
# Make an empty node: its cgroups, and namespaces held by init.sh.
set -euo pipefail
source "$(dirname "$0")/lib.sh"

# Make the lab's cgroups and list them as "MOUNTPOINT DIRECTORY".
make_cgroups() {
    local controllers own mnt dir
    if [[ -f /sys/fs/cgroup/cgroup.controllers ]]; then
        dir=$(delegating_cgroup) || die "no cgroup above this one delegates cpu, memory and pids"
        mkdir -p "$dir/$CGROUP/daemons"
        echo "/sys/fs/cgroup $dir/$CGROUP"
        return
    fi
    while IFS=: read -r _ controllers own; do
        [[ -n $controllers ]] || continue
        mnt=$(findmnt -nf -t cgroup -O "$controllers" -o TARGET) || continue
        for dir in "$mnt${own%/}/$CGROUP"{,/daemons}; do
            mkdir -p "$dir"
            [[ $controllers != *cpuset* ]] || cp "$dir"/../cpuset.{cpus,mems} "$dir"
        done
        echo "$mnt ${dir%/*}"
    done </proc/self/cgroup
}

rm -rf --one-file-system "$W/node"
install -d -m 700 "$W/node"
mkdir "$W"/node/{pid,lib,log}
make_cgroups >"$W/node/cgroups"
(
    join_cgroups ""
    cd /
    exec env -i PATH="$PATH" setsid -f unshare --pid --mount --net --uts --ipc --cgroup --fork "$HERE/init.sh"
) </dev/null >"$W/log/init.log" 2>&1
LAB_TIMEOUT=30 await init test -e "$W/node/ready"

# Empty the lab's top cgroup, so that on v2 it can pass controllers on.
while read -r _ dir; do
    for pid in $(<"$dir/cgroup.procs"); do echo "$pid" >"$dir/daemons/cgroup.procs"; done
    [[ ! -f $dir/cgroup.controllers ]] || sed -E 's/[a-z_]+/+&/g' "$dir/cgroup.controllers" >"$dir/cgroup.subtree_control"
done <"$W/node/cgroups"

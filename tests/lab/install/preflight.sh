#!/usr/bin/env bash
# Before anything is installed: refuse a machine that cannot hold the lab, and say what needs root.
set -euo pipefail
source "$(dirname "$0")/../common.sh"

problems=
problem() { problems="$problems  - $*"$'\n'; }
refuse_if_problems() {
    [[ -n $problems ]] || return 0
    cat >&2 <<END
This machine cannot hold the lab, so nothing was installed:
$problems
Put that right, or do one of these instead:
  - Run the same command in a Debian 12 x86-64 virtual machine with 2 cores, 4 GB of memory and 20 GB free.
  - Go without the lab. These need only Python 3.11 or later:
      make install
      .venv/bin/gpuyard check -s gpu-dev
      .venv/bin/gpuyard render -s gpu-dev
      make unit
END
    exit 1
}

# --- The system. Up to here, macOS's bash 3.2 must cope.
if [[ $(uname -s) != Linux ]]; then
    problem "It runs $(uname -s), and the lab is made of Linux namespaces."
elif [[ $(uname -m) != x86_64 ]]; then
    problem "Its processor is $(uname -m), and the lab's programs are built for x86-64."
elif ! have apt-get || ! have dpkg-query; then
    problem "It has no apt, and the lab's servers are Debian packages."
fi
refuse_if_problems
source "$LAB/install/versions.sh"

[[ $(mount --help) == *--mkdir* ]] || problem "Its util-linux is older than 2.38 (Debian 12's)."
! have python3 || recent_python >/dev/null || problem "Its Python is older than 3.11."
((EUID == 0)) || have sudo || problem "The lab needs root, but you are not root and there is no sudo."
[[ $CHECKOUT$TOOLS != *[:\"%\$\`\\$'\n']* ]] ||
    problem "$CHECKOUT and $TOOLS go into PATH and an ssh_config, so neither can hold any of : \" % \$ \` \\"

if [[ -f /sys/fs/cgroup/cgroup.controllers ]]; then
    cgroup=$(delegating_cgroup) || problem "No cgroup delegates cpu, memory and pids, as happens inside a container."
else
    cgroup=$(findmnt -nf -t cgroup -O memory -o TARGET) || problem "It has no memory cgroup, which the kubelet needs."
fi

# --- Room. A lab that is running has its memory and its ports.
memory=$(awk '$1 == "MemTotal:" {print int($2 / 1024)}' /proc/meminfo)
((memory >= 3500)) || problem "It has $memory MB of memory, and the lab needs 4 GB."

tools_gb=0 work_gb=3 # at the least, room for the images that the demo and the tests build
[[ -e $HPC_DIR/images/python.sif ]] || work_gb=6
for name in kubernetes apptainer actionlint singularity pulumi-older; do
    has_prefix $name || { tools_gb=4 && needs_conda=1; }
done
may_download || { current_pulumi >/dev/null && has_plugin; } || tools_gb=$((tools_gb + 8)) # Go's caches
existing() { if [[ -d $1 ]]; then echo "$1"; else existing "$(dirname "$1")"; fi; }
check_disk() { # FOLDER GB
    local free
    free=$(df -P -BG "$(existing "$1")" | awk 'NR == 2 {print $4 + 0}')
    ((free >= $2)) || problem "The disk of $1 has $free GB free, and the lab needs $2 GB."
}
if [[ $(stat -c %d "$(existing "$TOOLS")") == $(stat -c %d "$(existing "$WORK")") ]]; then
    check_disk "$WORK" $((work_gb + tools_gb))
else
    check_disk "$WORK" $work_gb
    check_disk "$TOOLS" $tools_gb
fi

ports=
k8s_running || ports=$K8S_PORTS
hpc_running || ports="$ports $SSH_PORTS $GUARDED_PORTS"
for port in $ports; do
    ! port_taken "$port" || problem "Port $port is taken, and the lab's ports are fixed. To see by what: sudo ss -ltnp sport = :$port"
done

[[ -z ${needs_conda:-} ]] || may_download || conda_tool >/dev/null ||
    problem "It has no micromamba, mamba or conda, and LAB_NO_DOWNLOADS is set. See $MICROMAMBA_HELP"
refuse_if_problems

# --- What only root can find out.
cat <<END
The lab needs root for two things$( ((EUID == 0)) || echo ", and uses sudo for only those"):
  - apt-get install of the Debian packages that are missing. Their services are kept from starting.
  - Running Kubernetes, a registry, Slurm and sshd, which takes namespaces, mounts and cgroups.
    They listen on 127.0.0.1 only and keep their files in $WORK. make down stops them.
Other programs go to $TOOLS, .venv and Pulumi's plugin folder.
END
as_root true || problem "The lab needs root, and sudo did not grant it."
refuse_if_problems

has_module() { as_root modprobe --dry-run "$1" &>/dev/null; }
as_root unshare --pid --mount --net --uts --ipc --cgroup --fork --mount-proc true 2>/dev/null ||
    problem "Even root cannot make namespaces here, as happens inside a container."
as_root unshare --user true 2>/dev/null || problem "User namespaces are off, and Apptainer and rootless Podman need them."
as_root test -w "$cgroup" || problem "Its cgroups are read-only, as happens inside a container."
[[ -d /proc/sys/net/bridge ]] || has_module br_netfilter || problem "Its kernel has no br_netfilter, which Kubernetes Services need."
grep -qw overlay /proc/filesystems || has_module overlay || problem "Its kernel has no overlay file system, which containers need."
refuse_if_problems

grep -qsx VERSION_CODENAME=bookworm /etc/os-release || say "this is not Debian 12, the only system tested; trying anyway"

# shellcheck shell=bash disable=SC2034
# Paths, ports and helpers for every script of the lab. macOS's bash 3.2 must get through this file,
# so that preflight.sh can say what is wrong.
LAB=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd -P)
CHECKOUT=${LAB%/tests/lab}
CLIENT=$CHECKOUT/.lab
TOOLS=${XDG_CACHE_HOME:-${HOME:-/root}/.cache}/gpuyard-lab

# The ports are fixed, so a machine holds one lab, and its files belong to no checkout.
WORK=/var/cache/gpuyard-lab
K8S_DIR=$WORK/k8s
HPC_DIR=$WORK/hpc
K8S_PORTS="6443 5000 8080 8443" # API server, registry, HTTP ingress, TLS ingress
SSH_PORTS="2222 2223 2224"      # login, node1, node2
GUARDED_PORTS="2225 2226 2288"  # on login: sshd with a one-time code, sshd with certificates or Kerberos, and the KDC
REGISTRY=localhost:5000
REGISTRY_USER=lab
BASE_IMAGE=$REGISTRY/lab/base:latest

say() { echo "lab: $*"; }
die() { echo "lab: $*" >&2; exit 1; }
have() { command -v "$1" >/dev/null; }
need_root() { ((EUID == 0)) || die "${0##*/} must run as root: use tests/lab/lab"; }

# as_root COMMAND...: through sudo if need be, keeping what says where the tools and the packages are.
as_root() {
    if ((EUID == 0)); then
        "$@"
        return
    fi
    have sudo || die "this needs root, and there is no sudo"
    local keep
    keep=$(compgen -e | grep -iE '^(LAB_(TIMEOUT|ACCOUNT|DEBIAN|SYSTEM).*|PIP_.*|.*_proxy|SSL_CERT_.*)$' | paste -sd, -) || true
    sudo ${keep:+"--preserve-env=$keep"} -- "$@"
}

# pid_in FILE: print the PID in a file of "PID START_TIME" if that process still runs.
# Comparing the start time means that a recycled PID is never taken for the lab's.
pid_in() {
    local pid born stat
    { read -r pid born <"$1" && read -ra stat <"/proc/$pid/stat"; } 2>/dev/null &&
        [[ ${stat[21]} == "$born" && ${stat[2]} != Z ]] && echo "$pid"
}
k8s_running() { pid_in "$K8S_DIR/init.pid" >/dev/null; }
hpc_running() { pid_in "$HPC_DIR/run/lab.pid" >/dev/null; }

# port_taken PORT: from /proc, since this is asked before anything is installed. 0A is LISTEN.
port_taken() { grep -qsE "^ *[0-9]+: [0-9A-F]+:$(printf %04X "$1") [0-9A-F:]+ 0A " /proc/net/tcp /proc/net/tcp6; }

# delegating_cgroup: on cgroup v2, a cgroup that holds processes cannot pass controllers on.
# Print the nearest one, from the caller's upwards, that does.
delegating_cgroup() {
    local dir
    dir=/sys/fs/cgroup$(sed -n 's/^0:://p' /proc/self/cgroup)
    dir=${dir%/}
    until [[ $(grep -sowE 'cpu|memory|pids' "$dir/cgroup.subtree_control" | wc -l) == 3 ]]; do
        [[ $dir != /sys/fs/cgroup ]] || return 1
        dir=${dir%/*}
    done
    echo "$dir"
}

recent_python() {
    local python
    for python in python3 python3.14 python3.13 python3.12 python3.11; do
        "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null && echo "$python" && return
    done
    return 1
}

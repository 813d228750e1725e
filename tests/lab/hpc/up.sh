#!/usr/bin/env bash
# up.sh APPTAINER_PREFIX SINGULARITY_PREFIX LMOD_PREFIX: start a Slurm cluster (login, gn1, gn2) and two plain SSH hosts
# (node1, node2), each with the Kubernetes lab's registry on its localhost:5000.
set -euo pipefail
source "$(dirname "$0")/lib.sh"
source "$HERE/ssh-config.sh"
source "$HERE/guarded.sh"
apptainer=$1 singularity=$2
read -ra ports <<<"$SSH_PORTS"
declare -A PORT=([login]=${ports[0]} [node1]=${ports[1]} [node2]=${ports[2]})

for tool in "$apptainer/bin/apptainer" "$singularity/bin/singularity" busybox ip krb5kdc mariadbd munged newuidmap podman runc \
    sbatch slurmctld slurmd slurmdbd socat ssh sshd tcsh tini; do
    have "$tool" || die "$tool is missing: run tests/lab/lab install"
done
mkdir -p "$W"
cd "$W"

nodes_up() { [[ $(as_alice login "sinfo -hN -p gtest -o %t" | grep -cxE 'idle|mix|alloc') == 2 ]]; }
healthy() { nodes_up && as_alice node1 true && as_alice node2 true; }
if [[ -e run/ready ]] && pid_of lab >/dev/null; then
    retry 10 healthy || die "Slurm is running but unwell: see $W/log, or run make down first"
    exit
fi
"$HERE/down.sh"
for port in $SSH_PORTS $GUARDED_PORTS; do
    ! port_taken "$port" || die "port $port is in use"
done
say "starting Slurm and the SSH hosts"

rm -rf log
mkdir -p log run/munge root keys images noise
chmod 700 keys
exec 4>&2 >>log/up.log 2>&1 </dev/null
failed() {
    echo "lab: failed while $doing; the logs are in $W/log"
    find log -name '*.log' ! -name up.log -size +0 -exec tail -vn 4 {} +
    tail -vn 15 log/up.log
    "$HERE/down.sh"
} >&4
trap failed EXIT
step() { doing=$1 && echo "[$SECONDS s] $doing"; }

# within NAME KINDS LOG COMMAND...: start a daemon in NAME's PID namespace and its namespaces of these KINDS.
within() {
    local pid kinds
    pid=$(pid_of "$1")
    read -ra kinds <<<"$2"
    nsenter -t "$pid" -p "${kinds[@]}" env -i "PATH=$LAB_PATH" LANG=C.UTF-8 setsid -f "${@:4}" &>>"log/$3.log" 4>&-
}
daemon() { within "$1" "-m -n -u -i" "$1-${2##*/}" "${@:2}"; }
# relay HOST PORT OUTSIDE_PORT keeps the machine's view of files.
relay() {
    within "$1" -n relays socat "UNIX-LISTEN:run/$3.sock,fork,backlog=128,unlink-early" "TCP:127.0.0.1:$2,nodelay"
    within lab -u relays socat "TCP-LISTEN:$3,bind=127.0.0.1,reuseaddr,fork,nodelay,backlog=128" "UNIX-CONNECT:run/$3.sock"
}
in_lab() { nsenter -t "$(pid_of lab)" -n "$@"; }

step "choosing the hosts' system"
"$HERE/system.sh"

step "writing keys and configuration"
for key in alice authority "${HOSTS[@]/#/host-}"; do
    [[ -e keys/$key ]] || ssh-keygen -q -t ed25519 -N '' -C "$key" -f "keys/$key"
done
"$HERE/etc.sh" "$apptainer" "$singularity"
install -d -o $ALICE -g $ALICE {cluster,node1,node2}/{home,work}/alice
for host in "${HOSTS[@]}"; do
    echo "${PORT[$host]:+[127.0.0.1]:${PORT[$host]},}$host $(<"keys/host-$host.pub")"
done >known_hosts
print_ssh_config "$W/ssh_config" "$W/keys/alice" "$W/known_hosts" >ssh_config

step "building the container image"
[[ -e images/mpi.sif ]] || "$HERE/image.sh" "$apptainer"

step "creating the hosts"
namespaces=(unshare --fork --pid --mount --net --uts --ipc "$HERE/init.sh")
env -i "PATH=$LAB_PATH" setsid -f "${namespaces[@]}" lab &>>log/lab.log 4>&-
retry 20 pid_of lab
retry 20 in_lab ip link show switch
for host in "${HOSTS[@]}"; do within lab -n "$host" "${namespaces[@]}" "$host" "$@"; done
for host in "${HOSTS[@]}"; do
    retry 20 on "$host" test -e /run/booted
    in_lab ip link add "$host" up master switch type veth peer name eth0 netns "$(pid_of "$host")"
    on "$host" ip address add "${IP[$host]}/24" dev eth0
    on "$host" ip link set eth0 up
    on "$host" install -d -m 700 -o alice -g alice /run/user/$ALICE
    daemon "$host" /usr/sbin/sshd -De -h "/etc/ssh/host-$host"
    within "$host" -n relays socat -t 60 TCP-LISTEN:5000,bind=127.0.0.1,reuseaddr,fork \
        "UNIX-CONNECT:$K8S_DIR/sock/5000.sock"
    [[ ! -v PORT[$host] ]] || relay "$host" 22 "${PORT[$host]}"
done

step "starting the guarded logins"
start_guarded_logins

step "starting munge"
rm -f run/munge/*
daemon login munged --foreground --force --seed-file /run/munge/seed
retry 20 on login munge -n

if [[ -e etc/slurm/slurmdbd.conf ]]; then
    step "starting accounting"
    on login install -d -o slurm /run/mysqld /var/lib/mysql
    database=(--no-defaults --user=slurm --datadir=/var/lib/mysql --innodb-log-file-size=16M)
    # On an empty directory slurmdbd would start, but its associations would come out wrong.
    on login mariadb-install-db "${database[@]}" --skip-test-db &>log/login-mariadbd.log
    daemon login mariadbd "${database[@]}" --socket=/run/mysqld/mysqld.sock --skip-grant-tables --skip-networking
    retry 60 on login test -S /run/mysqld/mysqld.sock
    daemon login slurmdbd -D
    retry 60 on login sacctmgr -n list cluster
    on login sacctmgr -i add cluster lab
    for account in ${LAB_ACCOUNTS:-lab mst000000}; do # the first is alice's default
        on login sacctmgr -i add account "$account"
        on login sacctmgr -i add user alice "account=$account"
    done
fi

step "starting Slurm"
on login install -d -o slurm /var/spool/slurmctld
daemon login slurmctld -D
retry 60 on login sinfo
for host in gn1 gn2; do daemon $host slurmd -D; done

step "loading the image into Podman"
for host in node1 node2; do
    retry 20 as_alice $host true
    as_alice $host "podman image exists localhost/python || podman import -q /opt/images/python.tar localhost/python"
done

step "waiting for the compute nodes"
retry 60 healthy
touch run/ready
trap - EXIT

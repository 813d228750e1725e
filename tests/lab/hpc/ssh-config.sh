# shellcheck shell=bash
# print_ssh_config FILE KEY KNOWN_HOSTS: print an ssh_config for the lab's hosts, to be saved as FILE.
print_ssh_config() {
    local login node1 node2
    read -r login node1 node2 <<<"$SSH_PORTS"
    printf 'Host %s\n  HostName 127.0.0.1\n  Port %s\n' "login gpuyard-lab" "$login" node1 "$node1" node2 "$node2"
    cat <<END
Host gn1 gn2
  ProxyCommand ssh -F "$1" -W %h:%p login
Host *
  User alice
  IdentityFile "$2"
  IdentitiesOnly yes
  UserKnownHostsFile "$3"
  StrictHostKeyChecking yes
  BatchMode yes
  ConnectTimeout 20
END
}

# shellcheck shell=bash
# The login node's second sshd, which is as strict as a site's, and its Kerberos realm. Sourced by up.sh.

start_guarded_logins() {
    local with_code by_ticket kdc
    read -r with_code by_ticket kdc <<<"$GUARDED_PORTS"
    ssh-keygen -q -s keys/authority -I login -h -n login,guarded etc/ssh/host-login.pub
    cp keys/authority.pub etc/ssh
    cat >etc/ssh/guarded_config <<END
Port $with_code
Port $by_ticket
AllowUsers alice
AuthorizedKeysFile /etc/ssh/keys/%u
HostCertificate /etc/ssh/host-login-cert.pub
TrustedUserCAKeys /etc/ssh/authority.pub
Banner /etc/ssh/guarded_banner
KexAlgorithms curve25519-sha256,curve25519-sha256@libssh.org
LogLevel VERBOSE
MaxSessions 1
UsePAM yes
PasswordAuthentication no
GSSAPIAuthentication yes
AuthenticationMethods publickey gssapi-with-mic
Match LocalPort $with_code
    AuthenticationMethods publickey,keyboard-interactive
END
    echo "Welcome. Your one-time code is in your authenticator." >etc/ssh/guarded_banner
    mkdir etc/pam.d
    printf '%s\n' "auth required pam_oath.so usersfile=/run/oath window=3 digits=6" \
        {account,session}" required pam_permit.so" >etc/pam.d/sshd
    on login sh -c 'umask 077 && echo "HOTP alice - 00" >/run/oath'

    cat >etc/krb5.conf <<END
[libdefaults]
default_realm = LAB
forwardable = true
rdns = false
dns_canonicalize_hostname = false
udp_preference_limit = 1
[realms]
LAB = {
  kdc = 127.0.0.1:$kdc
}
[kdcdefaults]
kdc_tcp_ports = $kdc
END
    on login install -d /var/lib/krb5kdc /etc/krb5kdc
    on login kdb5_util create -s -P lab
    printf '%s\n' "addprinc -randkey "{alice,host/login} "ktadd host/login" "ktadd -k /etc/alice.keytab alice" | on login kadmin.local
    mv etc/alice.keytab keys
    daemon login krb5kdc -n
    within login "-m -n -u -i" login-guarded /usr/sbin/sshd -De -h /etc/ssh/host-login -f /etc/ssh/guarded_config
    for port in $GUARDED_PORTS; do relay login "$port" "$port"; done
}

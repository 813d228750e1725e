#!/usr/bin/env bash
# Make the certificates, kubeconfigs and the registry's password. They are kept across restarts.
set -euo pipefail
source "$(dirname "$0")/lib.sh"

cert() { # NAME SUBJECT [OPENSSL OPTIONS...]
    [[ -s $PKI/$1.crt ]] || quiet openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes \
        -days 3650 -keyout "$PKI/$1.key" -out "$PKI/$1.crt" -subj "$2" "${@:3}"
}
kubeconfig() { # USER NAMESPACE FILE
    install -m 600 /dev/stdin "$3" <<END
apiVersion: v1
kind: Config
current-context: lab-$1
contexts: [{name: lab-$1, context: {cluster: lab, user: $1, namespace: $2}}]
clusters:
- name: lab
  cluster: {server: "https://127.0.0.1:6443", certificate-authority-data: $(base64 -w0 "$PKI/ca.crt")}
users:
- name: $1
  user: {client-certificate-data: $(base64 -w0 "$PKI/$1.crt"), client-key-data: $(base64 -w0 "$PKI/$1.key")}
END
}
signed=(-CA "$PKI/ca.crt" -CAkey "$PKI/ca.key" -addext "basicConstraints=critical,CA:FALSE")
cert ca /CN=lab-ca -addext keyUsage=critical,keyCertSign
cert tokens /CN=service-account-tokens
cert admin /O=system:masters/CN=admin "${signed[@]}"
cert student /CN=student "${signed[@]}"
cert server "/CN=$NODE" "${signed[@]}" -addext \
    "subjectAltName=IP:127.0.0.1,IP:$NODE_IP,IP:10.96.0.1,DNS:localhost,DNS:kubernetes,DNS:kubernetes.default,DNS:kubernetes.default.svc"
kubeconfig admin default "$KUBECONFIG"
kubeconfig student student "$W/student.kubeconfig"
[[ -s $PKI/registry-password ]] || openssl rand -hex 16 >"$PKI/registry-password"
[[ -s $PKI/htpasswd ]] || htpasswd -Bin "$REGISTRY_USER" <"$PKI/registry-password" >"$PKI/htpasswd"

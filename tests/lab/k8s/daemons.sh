#!/usr/bin/env bash
# Start whichever of the node's daemons is not running, and wait until each one works.
set -euo pipefail
source "$(dirname "$0")/lib.sh"

k() { kubectl --request-timeout=30s "$@"; }
apply() { await apiserver k apply --server-side --force-conflicts --validate=false "$@"; }
says() { [[ $("${@:2}") == $1* ]]; } # PREFIX COMMAND...
status() { curl -s --noproxy '*' -m 10 -o /dev/null -w '%{http_code}' "$@"; }

# Each port is relayed from the machine's loopback through a socket, so the machine gets no interface or route.
for port in $K8S_PORTS; do
    sock=$W/sock/$port.sock
    start "$port-in" socat "UNIX-LISTEN:$sock,fork,unlink-early,mode=666,backlog=128" "TCP:127.0.0.1:$port,nodelay"
    HOST_NET=1 start "$port-out" socat "TCP-LISTEN:$port,bind=127.0.0.1,fork,reuseaddr,nodelay,backlog=128" \
        "UNIX-CONNECT:$sock"
done
start etcd etcd --data-dir /var/lib/etcd --logger zap
start apiserver kube-apiserver --etcd-servers http://127.0.0.1:2379 --advertise-address "$NODE_IP" \
    --service-cluster-ip-range 10.96.0.0/16 --authorization-mode RBAC --allow-privileged \
    --client-ca-file "$PKI/ca.crt" --tls-cert-file "$PKI/server.crt" --tls-private-key-file "$PKI/server.key" \
    --service-account-issuer https://kubernetes.default.svc --service-account-key-file "$PKI/tokens.crt" \
    --service-account-signing-key-file "$PKI/tokens.key" --kubelet-preferred-address-types InternalIP \
    --kubelet-certificate-authority "$PKI/ca.crt" --kubelet-client-certificate "$PKI/admin.crt" \
    --kubelet-client-key "$PKI/admin.key" --feature-gates WatchList=false # etcd 3.4.16 cannot serve WatchList
start registry docker-registry serve "$ETC/registry.yml"
start containerd containerd --config "$ETC/containerd.toml"

# There is no pause image to pull. This one also has busybox, for the pod that empties volumes.
if [[ ! -s $W/pause.tar ]]; then
    install -D -t "$W/node/pause" "$(command -v catatonit)" "$(command -v busybox)"
    tar -C "$W/node/pause" -c . | quiet podman import -c 'ENTRYPOINT ["/catatonit", "-P"]' - localhost/pause:lab
    quiet podman save -o "$W/node/pause.tar" localhost/pause:lab
    mv "$W/node/pause.tar" "$W"
fi
await containerd inside ctr -n k8s.io images import "$W/pause.tar"
await apiserver k get --raw /readyz

start controller-manager kube-controller-manager --kubeconfig "$KUBECONFIG" --leader-elect=false --secure-port 0 \
    --root-ca-file "$PKI/ca.crt" --service-account-private-key-file "$PKI/tokens.key" --kube-api-qps 200 --kube-api-burst 400 \
    --flex-volume-plugin-dir /var/lib/flexvolume --pv-recycler-pod-template-filepath-hostpath "$ETC/recycler.yaml"
start scheduler kube-scheduler --kubeconfig "$KUBECONFIG" --leader-elect=false --secure-port 0
start kubelet kubelet --kubeconfig "$KUBECONFIG" --config "$ETC/kubelet.yaml" --node-ip "$NODE_IP"
start proxy kube-proxy --kubeconfig "$KUBECONFIG" --proxy-mode iptables --cluster-cidr 10.244.0.0/24 \
    --conntrack-max-per-core 0 --oom-score-adj 0
start coredns coredns -conf "$ETC/Corefile"

if [[ ! -e $W/node/filled ]]; then
    "$HERE/objects.sh" crds >"$ETC/crds.yaml"
    "$HERE/objects.sh" volumes >"$ETC/volumes.yaml"
    apply -f "$ETC/crds.yaml"
    cp "$HERE"/{cluster,student}.yaml "$ETC" # kubectl would split a path with a comma in it
    apply -f "$ETC/cluster.yaml" -f "$ETC/student.yaml" -f "$ETC/volumes.yaml"
    touch "$W/node/filled"
fi
# With no cloud load balancer, Traefik itself writes the status of Ingresses and Gateways.
start traefik env KUBECONFIG="$KUBECONFIG" traefik --log.level=INFO --log.nocolor \
    --global.checknewversion=false --global.sendanonymoususage=false --providers.providersthrottleduration=200ms \
    --entrypoints.web.address=:8080 --entrypoints.websecure.address=:8443 --entrypoints.websecure.http.tls=true \
    --providers.kubernetesingress.ingressendpoint.ip=127.0.0.1 --providers.kubernetesgateway.statusaddress.ip=127.0.0.1

await kubelet k wait --for=condition=Ready "node/$NODE" --timeout=5s
# In place of a device plugin.
await apiserver k patch node "$NODE" --subresource=status \
    -p "{\"status\": {\"capacity\": {\"nvidia.com/gpu\": $GPUS}, \"allocatable\": {\"nvidia.com/gpu\": $GPUS}}}"
await controller-manager says "[]" k get node "$NODE" -o 'go-template=[{{range .spec.taints}}{{.key}}{{end}}]'
await controller-manager k get serviceaccount default --kubeconfig "$W/student.kubeconfig"
await controller-manager says '{' k get quota student -n student -o 'jsonpath={.status.used}'
await scheduler alive scheduler
await proxy inside curl -fsS -m 2 --cacert "$PKI/ca.crt" https://10.96.0.1/readyz
await coredns inside busybox nslookup -type=a kubernetes.default.svc.cluster.local "$NODE_IP"
await registry says 401 status http://127.0.0.1:5000/v2/
await traefik says 404 status http://127.0.0.1:8080/.lab-probe
await traefik says 404 status --insecure https://127.0.0.1:8443/.lab-probe
await traefik k wait --for=condition=Programmed -n gateway gateway/lab --timeout=5s

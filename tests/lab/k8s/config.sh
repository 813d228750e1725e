#!/usr/bin/env bash
# Write the daemons' configuration, and the fake GPUs of Podman on the machine.
set -euo pipefail
source "$(dirname "$0")/lib.sh"

cat >"$ETC/registry.yml" <<END
version: 0.1
http: {addr: "127.0.0.1:5000"}
auth: {htpasswd: {realm: lab, path: $PKI/htpasswd}}
storage: {filesystem: {rootdirectory: $W/registry}, delete: {enabled: true}}
END
# Without CAP_SYS_RESOURCE no OOM score can be lowered: hence restrict_oom_score_adj and oomScoreAdj.
cat >"$ETC/containerd.toml" <<END
version = 2
disabled_plugins = ["io.containerd.internal.v1.opt", "io.containerd.snapshotter.v1.aufs"]
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "localhost/pause:lab"
restrict_oom_score_adj = true
disable_apparmor = true
cni = {bin_dir = "$CNI_PATH", conf_dir = "$ETC"}
END
cat >"$ETC/pods.conflist" <<END
{"cniVersion": "1.0.0", "name": "pods", "plugins": [
  {"type": "bridge", "bridge": "cni0", "isDefaultGateway": true, "hairpinMode": true,
   "ipam": {"type": "host-local", "subnet": "10.244.0.0/24"}},
  {"type": "portmap", "capabilities": {"portMappings": true}}]}
END
cat >"$ETC/kubelet.yaml" <<END
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
authentication: {x509: {clientCAFile: $PKI/ca.crt}}
tlsCertFile: $PKI/server.crt
tlsPrivateKeyFile: $PKI/server.key
cgroupDriver: cgroupfs
failCgroupV1: false
failSwapOn: false
protectKernelDefaults: true
oomScoreAdj: 0
clusterDNS: [$NODE_IP]
clusterDomain: cluster.local
resolvConf: ""
volumePluginDir: /var/lib/flexvolume
evictionHard: {nodefs.available: 100Mi}
imageGCHighThresholdPercent: 100
END
cat >"$ETC/Corefile" <<END
cluster.local in-addr.arpa {
  bind $NODE_IP
  kubernetes {
    kubeconfig $KUBECONFIG lab-admin
  }
}
. {
  bind $NODE_IP
  template ANY ANY {
    rcode NXDOMAIN
  }
}
END
# The pod that empties a released volume.
cat >"$ETC/recycler.yaml" <<END
apiVersion: v1
kind: Pod
metadata: {name: recycler, namespace: kube-system}
spec:
  restartPolicy: Never
  volumes: [{name: vol, hostPath: {path: /replaced-by-the-controller}}]
  containers:
  - name: empty
    image: localhost/pause:lab
    command: [/busybox, sh, -c, "/busybox rm -rf /vol/* /vol/.[!.]* /vol/..?*"]
    volumeMounts: [{name: vol, mountPath: /vol}]
END

# Podman 4.3 reads CDI specs only from system folders, and only up to version 0.5.0.
if ! grep -rqs nvidia.com/gpu /etc/cdi /run/cdi; then # never shadow a real GPU's spec
    {
        printf 'cdiVersion: 0.5.0\nkind: nvidia.com/gpu\ndevices:\n'
        for gpu in all $(seq 0 $((GPUS - 1))); do
            echo "- {name: '$gpu', containerEdits: {env: [LAB_FAKE_GPU_${gpu^^}=1]}}"
        done
    } | install -D -m 644 /dev/stdin "$CDI_SPEC"
fi

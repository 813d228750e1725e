clusters:
  hpc: {site: twcc, ssh: gpuyard-lab, account: lab, dir: /work/alice/release/hpc}
  pbs: {site: site.yaml, ssh: gpuyard-lab, dir: /work/alice/release/pbs}
  kube: {kind: kubernetes, namespace: student, domain: localhost, ingress: {port: 8080}, registry: lab}
  office: {kind: podman, hosts: [node1, node2], dir: /work/alice/release}
  desk: {kind: ssh, hosts: login, dir: /work/alice/release/desk}

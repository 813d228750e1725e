#!/usr/bin/env bash
# Print the objects that come in numbers: the Gateway API's CRDs (objects.sh crds) or the volumes.
set -euo pipefail
source "$(dirname "$0")/lib.sh"

# crd KIND PLURAL SCOPE [OLDER_VERSION]: just enough for Traefik to watch. No schema, so no defaults either.
crd() {
    local version
    cat <<END
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: $2.gateway.networking.k8s.io
  annotations: {api-approved.kubernetes.io: "unapproved, a stand-in for tests"}
spec:
  group: gateway.networking.k8s.io
  names: {kind: $1, plural: $2}
  scope: $3
  versions:
END
    for version in v1 "${@:4}"; do
        cat <<END
  - name: $version
    served: true
    storage: $([[ $version == v1 ]] && echo true || echo false)
    subresources: {status: {}}
    schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
END
    done
}

volume() { # CLASS NUMBER
    install -d -m 777 "$W/node/lib/volumes/$1-$2"
    cat <<END
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: $1-$2}
spec:
  storageClassName: $1
  capacity: {storage: 1Ti}
  accessModes: [ReadWriteOnce, ReadWriteMany, ReadOnlyMany]
  persistentVolumeReclaimPolicy: Recycle
  hostPath: {path: /var/lib/volumes/$1-$2}
END
}

case $1 in
crds)
    crd GatewayClass gatewayclasses Cluster
    crd Gateway gateways Namespaced
    crd HTTPRoute httproutes Namespaced
    crd GRPCRoute grpcroutes Namespaced
    crd TLSRoute tlsroutes Namespaced
    crd BackendTLSPolicy backendtlspolicies Namespaced
    crd ReferenceGrant referencegrants Namespaced v1beta1
    ;;
volumes)
    for n in {01..32}; do volume standard "$n"; done
    for n in {01..06}; do volume late "$n"; done
    ;;
esac

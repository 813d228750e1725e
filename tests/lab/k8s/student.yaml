# The user that the demo and the tests act as: the admin of one namespace, under a quota.
apiVersion: v1
kind: Namespace
metadata: {name: student}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: student, namespace: student}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: admin}
subjects: [{apiGroup: rbac.authorization.k8s.io, kind: User, name: student}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: routes, namespace: student}
rules:
- apiGroups: [gateway.networking.k8s.io]
  resources: [httproutes]
  verbs: [get, list, watch, create, update, patch, delete, deletecollection]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: routes, namespace: student}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: routes}
subjects: [{apiGroup: rbac.authorization.k8s.io, kind: User, name: student}]
---
apiVersion: v1
kind: ResourceQuota
metadata: {name: student, namespace: student}
spec:
  hard: {requests.nvidia.com/gpu: 2, requests.cpu: 4, requests.memory: 16Gi, persistentvolumeclaims: 12}
---
apiVersion: v1
kind: LimitRange
metadata: {name: student, namespace: student}
spec:
  limits:
  - type: Container
    defaultRequest: {cpu: 100m, memory: 128Mi}
    default: {cpu: 1, memory: 1Gi}
    max: {cpu: 4, memory: 16Gi}

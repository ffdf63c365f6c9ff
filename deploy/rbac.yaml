apiVersion: v1
kind: Namespace
metadata:
  name: karpenter
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: karpenter-upcloud
  namespace: karpenter
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: karpenter-upcloud
rules:
  # What Karpenter reads to plan.
  - apiGroups: [""]
    resources: [pods, nodes, namespaces, persistentvolumes, persistentvolumeclaims]
    verbs: [get, list, watch]
  - apiGroups: [storage.k8s.io]
    resources: [storageclasses, csinodes, volumeattachments]
    verbs: [get, list, watch]
  - apiGroups: [apps]
    resources: [daemonsets]
    verbs: [get, list, watch]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [get, list, watch]
  - apiGroups: [karpenter.sh]
    resources: [nodepools, nodeclaims, nodeoverlays]
    verbs: [get, list, watch]
  # What it writes to add, drain and remove nodes.
  - apiGroups: [karpenter.sh]
    resources: [nodeclaims, nodeclaims/status, nodeclaims/finalizers]
    verbs: [create, delete, update, patch]
  - apiGroups: [karpenter.sh]
    resources: [nodepools, nodepools/status, nodepools/finalizers, nodeoverlays/status]
    verbs: [update, patch]
  - apiGroups: [""]
    resources: [nodes]
    verbs: [patch, delete]
  - apiGroups: [""]
    resources: [pods]
    verbs: [delete]
  - apiGroups: [""]
    resources: [pods/eviction]
    verbs: [create]
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
  # Node classes.
  - apiGroups: [karpenter.k8s.upcloud]
    resources: [upcloudnodeclasses]
    verbs: [get, list, watch, patch]
  - apiGroups: [karpenter.k8s.upcloud]
    resources: [upcloudnodeclasses/status]
    verbs: [patch]
  # Joining. Creating requests is for the certificate route only.
  - apiGroups: [certificates.k8s.io]
    resources: [certificatesigningrequests]
    verbs: [get, list, watch, create]
  - apiGroups: [certificates.k8s.io]
    resources: [certificatesigningrequests/approval]
    verbs: [update]
  - apiGroups: [certificates.k8s.io]
    resources: [signers]
    resourceNames: [kubernetes.io/kube-apiserver-client-kubelet]
    verbs: [approve]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: karpenter-upcloud
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: karpenter-upcloud}
subjects:
  - {kind: ServiceAccount, name: karpenter-upcloud, namespace: karpenter}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: karpenter-upcloud
  namespace: kube-system
rules:
  # Bootstrap tokens. No right to read, which would expose every Secret here.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create, delete]
  - apiGroups: [""]
    resources: [services]
    resourceNames: [kube-dns, coredns]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: karpenter-upcloud
  namespace: kube-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: karpenter-upcloud}
subjects:
  - {kind: ServiceAccount, name: karpenter-upcloud, namespace: karpenter}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: karpenter-upcloud
  namespace: karpenter
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [karpenter-leader-election]
    verbs: [get, update, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: karpenter-upcloud
  namespace: karpenter
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: karpenter-upcloud}
subjects:
  - {kind: ServiceAccount, name: karpenter-upcloud, namespace: karpenter}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: karpenter-upcloud
  namespace: kube-node-lease
rules:
  # A kubelet's heartbeat shows that a server is alive, whatever UpCloud tells the token.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: karpenter-upcloud
  namespace: kube-node-lease
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: karpenter-upcloud}
subjects:
  - {kind: ServiceAccount, name: karpenter-upcloud, namespace: karpenter}
---
# A joining node may ask for a certificate. Only the controller approves one.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: karpenter-upcloud:node-bootstrapper
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:node-bootstrapper"}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:bootstrappers:karpenter-upcloud"}

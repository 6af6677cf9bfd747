# Generated from the chart by scripts/manifests.sh. Do not edit.
---
# The replicas fill this Secret. It has no data here, so that no upgrade or sync resets it.
apiVersion: v1
kind: Secret
metadata:
  name: proxmox-node-webhook-tls
  namespace: "kube-system"
  labels:
    app.kubernetes.io/name: "proxmox-node-webhook"
    app.kubernetes.io/instance: "proxmox-node-webhook"
    app.kubernetes.io/part-of: proxmox-node-webhook
    app.kubernetes.io/version: "0.1.0"
type: Opaque
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: proxmox-node-webhook-tls
  labels:
    app.kubernetes.io/name: "proxmox-node-webhook"
    app.kubernetes.io/instance: "proxmox-node-webhook"
    app.kubernetes.io/part-of: proxmox-node-webhook
    app.kubernetes.io/version: "0.1.0"
rules:
  - apiGroups:
    - admissionregistration.k8s.io
    resourceNames:
    - proxmox-node-webhook
    resources:
    - mutatingwebhookconfigurations
    verbs:
    - get
    - patch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: proxmox-node-webhook-tls
  labels:
    app.kubernetes.io/name: "proxmox-node-webhook"
    app.kubernetes.io/instance: "proxmox-node-webhook"
    app.kubernetes.io/part-of: proxmox-node-webhook
    app.kubernetes.io/version: "0.1.0"
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: proxmox-node-webhook-tls
subjects:
  - kind: ServiceAccount
    name: proxmox-node-webhook
    namespace: "kube-system"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: proxmox-node-webhook-tls
  namespace: "kube-system"
  labels:
    app.kubernetes.io/name: "proxmox-node-webhook"
    app.kubernetes.io/instance: "proxmox-node-webhook"
    app.kubernetes.io/part-of: proxmox-node-webhook
    app.kubernetes.io/version: "0.1.0"
rules:
  - apiGroups:
    - ""
    resourceNames:
    - proxmox-node-webhook-tls
    resources:
    - secrets
    verbs:
    - get
    - patch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: proxmox-node-webhook-tls
  namespace: "kube-system"
  labels:
    app.kubernetes.io/name: "proxmox-node-webhook"
    app.kubernetes.io/instance: "proxmox-node-webhook"
    app.kubernetes.io/part-of: proxmox-node-webhook
    app.kubernetes.io/version: "0.1.0"
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: proxmox-node-webhook-tls
subjects:
  - kind: ServiceAccount
    name: proxmox-node-webhook
    namespace: "kube-system"

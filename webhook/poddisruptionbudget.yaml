# Generated from the chart by scripts/manifests.sh. Do not edit.
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: proxmox-node-webhook
  namespace: "kube-system"
  labels:
    app.kubernetes.io/name: "proxmox-node-webhook"
    app.kubernetes.io/instance: "proxmox-node-webhook"
    app.kubernetes.io/part-of: proxmox-node-webhook
    app.kubernetes.io/version: "0.1.0"
spec:
  maxUnavailable: 1
  # A pod that waits for its certificate must not block a drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: "proxmox-node-webhook"
      app.kubernetes.io/instance: "proxmox-node-webhook"

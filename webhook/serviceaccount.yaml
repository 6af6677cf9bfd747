# Generated from the chart by scripts/manifests.sh. Do not edit.
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: proxmox-node-webhook
  namespace: "kube-system"
  labels:
    app.kubernetes.io/name: "proxmox-node-webhook"
    app.kubernetes.io/instance: "proxmox-node-webhook"
    app.kubernetes.io/part-of: proxmox-node-webhook
    app.kubernetes.io/version: "0.1.0"

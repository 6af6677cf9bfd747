# Generated from the chart by scripts/manifests.sh. Do not edit.
---
apiVersion: v1
kind: Service
metadata:
  name: proxmox-node-webhook
  namespace: "kube-system"
  labels:
    app.kubernetes.io/name: "proxmox-node-webhook"
    app.kubernetes.io/instance: "proxmox-node-webhook"
    app.kubernetes.io/part-of: proxmox-node-webhook
    app.kubernetes.io/version: "0.1.0"
spec:
  selector:
    app.kubernetes.io/name: "proxmox-node-webhook"
    app.kubernetes.io/instance: "proxmox-node-webhook"
  ports:
    - name: https
      port: 443
      targetPort: https
    - name: metrics
      port: 9444
      targetPort: metrics

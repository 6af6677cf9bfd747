# Generated from the chart by scripts/manifests.sh. Do not edit.
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: proxmox-node-webhook-ca
  namespace: "kube-system"
  labels:
    app.kubernetes.io/name: "proxmox-node-webhook"
    app.kubernetes.io/instance: "proxmox-node-webhook"
    app.kubernetes.io/part-of: proxmox-node-webhook
    app.kubernetes.io/version: "0.1.0"
spec:
  isCA: true
  commonName: proxmox-node-webhook CA
  secretName: proxmox-node-webhook-ca
  secretTemplate:
    labels:
      app.kubernetes.io/name: "proxmox-node-webhook"
      app.kubernetes.io/instance: "proxmox-node-webhook"
  duration: 87600h
  privateKey:
    algorithm: ECDSA
    size: 256
    # With the same key, a renewed CA still vouches for the certificate being served.
    rotationPolicy: Never
  issuerRef:
    kind: Issuer
    name: proxmox-node-webhook-self-signed
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: proxmox-node-webhook
  namespace: "kube-system"
  labels:
    app.kubernetes.io/name: "proxmox-node-webhook"
    app.kubernetes.io/instance: "proxmox-node-webhook"
    app.kubernetes.io/part-of: proxmox-node-webhook
    app.kubernetes.io/version: "0.1.0"
spec:
  dnsNames:
    - proxmox-node-webhook.kube-system.svc
  secretName: proxmox-node-webhook-serving
  secretTemplate:
    labels:
      app.kubernetes.io/name: "proxmox-node-webhook"
      app.kubernetes.io/instance: "proxmox-node-webhook"
  duration: 720h
  usages: [digital signature, server auth]
  privateKey:
    algorithm: ECDSA
    size: 256
    rotationPolicy: Always
  issuerRef:
    kind: Issuer
    name: proxmox-node-webhook-ca
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: proxmox-node-webhook-self-signed
  namespace: "kube-system"
  labels:
    app.kubernetes.io/name: "proxmox-node-webhook"
    app.kubernetes.io/instance: "proxmox-node-webhook"
    app.kubernetes.io/part-of: proxmox-node-webhook
    app.kubernetes.io/version: "0.1.0"
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: proxmox-node-webhook-ca
  namespace: "kube-system"
  labels:
    app.kubernetes.io/name: "proxmox-node-webhook"
    app.kubernetes.io/instance: "proxmox-node-webhook"
    app.kubernetes.io/part-of: proxmox-node-webhook
    app.kubernetes.io/version: "0.1.0"
spec:
  ca:
    secretName: proxmox-node-webhook-ca

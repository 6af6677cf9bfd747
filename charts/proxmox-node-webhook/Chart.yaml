apiVersion: v2
name: proxmox-node-webhook
description: Labels Kubernetes Nodes on Proxmox VE as they register, and deletes them when their VM is provably gone
type: application
version: 0.1.0
appVersion: 0.1.0
# Match conditions and SelfSubjectReview.
kubeVersion: ">=1.28.0-0"
keywords: [proxmox, node, topology, webhook, cloud-controller]
annotations:
  artifacthub.io/license: Apache-2.0

# Generated from the chart by scripts/manifests.sh. Do not edit.
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: proxmox-node-webhook
  labels:
    app.kubernetes.io/name: "proxmox-node-webhook"
    app.kubernetes.io/instance: "proxmox-node-webhook"
    app.kubernetes.io/part-of: proxmox-node-webhook
    app.kubernetes.io/version: "0.1.0"
  annotations:
    cert-manager.io/inject-ca-from: kube-system/proxmox-node-webhook
# Two entries, so that a registration does not wait for match conditions that only updates need.
webhooks:
  - name: create.cert-manager.proxmox-node-webhook.internal
    admissionReviewVersions: [v1]
    sideEffects: None
    # Never Fail: the Nodes that this webhook runs on must be able to register without it.
    failurePolicy: Ignore
    timeoutSeconds: 5
    clientConfig:
      service:
        name: proxmox-node-webhook
        namespace: "kube-system"
        port: 443
        path: /mutate
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE]
        resources: [nodes]
        scope: Cluster
  - name: update.cert-manager.proxmox-node-webhook.internal
    admissionReviewVersions: [v1]
    sideEffects: None
    # Never Fail: the Nodes that this webhook runs on must be able to register without it.
    failurePolicy: Ignore
    timeoutSeconds: 5
    clientConfig:
      service:
        name: proxmox-node-webhook
        namespace: "kube-system"
        port: 443
        path: /mutate
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [UPDATE]
        resources: [nodes, nodes/status]
        scope: Cluster
    matchConditions:
      - name: not-our-own-write
        expression: >-
          request.userInfo.username != 'system:serviceaccount:kube-system:proxmox-node-webhook'
      # Keep every has(): a missing key is an error, and an error skips the webhook silently.
      - name: not-a-heartbeat
        expression: >-
          !has(request.subResource) || request.subResource != 'status' ||
          (has(object.metadata.labels) ? object.metadata.labels : {}) !=
          (has(oldObject.metadata.labels) ? oldObject.metadata.labels : {}) ||
          (has(object.metadata.annotations) ? object.metadata.annotations : {}) !=
          (has(oldObject.metadata.annotations) ? oldObject.metadata.annotations : {}) ||
          (has(object.status.nodeInfo.systemUUID) ? object.status.nodeInfo.systemUUID : '') !=
          (has(oldObject.status.nodeInfo.systemUUID) ? oldObject.status.nodeInfo.systemUUID : '')

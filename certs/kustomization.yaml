# Generated from the chart by scripts/manifests.sh. Do not edit.
# ../webhook with its certificate from cert-manager.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../webhook
  - cert-manager.yaml
patches:
  - path: workload.yaml
  - path: mutatingwebhookconfiguration.yaml
  # The self-managed Secret, and the roles that let the pods write it and the caBundle.
  - target:
      name: proxmox-node-webhook-tls
    patch: |
      $patch: delete
      kind: Any
      metadata:
        name: any

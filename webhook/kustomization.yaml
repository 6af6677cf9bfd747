# Generated from the chart by scripts/manifests.sh. Do not edit.
# Installs into kube-system with a self-managed certificate. docs/install.md shows how to add the image and the configuration.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - serviceaccount.yaml
  - rbac.yaml
  - self-managed.yaml
  - service.yaml
  - workload.yaml
  - poddisruptionbudget.yaml
  - mutatingwebhookconfiguration.yaml

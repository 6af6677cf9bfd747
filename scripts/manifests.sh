#!/usr/bin/env bash
# Generates webhook/ and certs/ from the chart. With --check, fails if they are out of date.
set -euo pipefail
cd "$(dirname "$0")/.."

case "${1:-}" in
  "" | --check) ;;
  *) echo "usage: $0 [--check]" >&2 && exit 2 ;;
esac

helm=$(scripts/tools.sh helm)
name=proxmox-node-webhook
notice="# Generated from the chart by scripts/manifests.sh. Do not edit."
out=$(mktemp -d)
trap 'rm -rf "$out"' EXIT
mkdir "$out/webhook" "$out/certs"

# render MODE DIRECTORY TEMPLATE...
render() {
  local mode=$1 directory=$2 template
  for template in "${@:3}"; do
    echo "$notice" >"$out/$directory/$template"
    # Helm's own labels would be false here, and its versions differ in blank lines.
    "$helm" template "$name" "charts/$name" --namespace kube-system --kube-version 1.34.0 \
      --set "existingConfigSecret=$name,tls.mode=$mode" --show-only "templates/$template" |
      sed -e '/^# Source: /d' -e '/^ *$/d' -e '/helm.sh\/chart:/d' -e '/app.kubernetes.io\/managed-by:/d' \
        >>"$out/$directory/$template"
  done
}

base=(serviceaccount.yaml rbac.yaml self-managed.yaml service.yaml workload.yaml poddisruptionbudget.yaml
  mutatingwebhookconfiguration.yaml)
render self-managed webhook "${base[@]}"
cat >"$out/webhook/kustomization.yaml" <<YAML
$notice
# Installs into kube-system with a self-managed certificate. docs/install.md shows how to add the image and the configuration.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
$(printf '  - %s\n' "${base[@]}")
YAML

render cert-manager certs cert-manager.yaml workload.yaml mutatingwebhookconfiguration.yaml
cat >"$out/certs/kustomization.yaml" <<YAML
$notice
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
      name: $name-tls
    patch: |
      \$patch: delete
      kind: Any
      metadata:
        name: any
YAML

for directory in webhook certs; do
  if [ "${1:-}" != --check ]; then
    rm -rf "$directory"
    cp -R "$out/$directory" "$directory"
  elif ! diff -ru "$directory" "$out/$directory"; then
    echo "$directory/ differs from the chart: run scripts/manifests.sh and commit the result" >&2
    exit 1
  fi
done

{{- if eq (include "proxmox-node-webhook.tlsMode" .) "self-managed" }}
{{- $secret := include "proxmox-node-webhook.tlsSecret" . -}}
# The replicas fill this Secret. It has no data here, so that no upgrade or sync resets it.
apiVersion: v1
kind: Secret
metadata:
  name: {{ $secret }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "proxmox-node-webhook.labels" . | nindent 4 }}
type: Opaque
---
{{ include "proxmox-node-webhook.grant" (dict "root" . "suffix" "tls" "namespace" .Release.Namespace "rules" (list
  (dict "apiGroups" (list "") "resources" (list "secrets") "resourceNames" (list $secret) "verbs" (list "get" "patch"))
)) }}
---
{{ include "proxmox-node-webhook.grant" (dict "root" . "suffix" "tls" "rules" (list (dict
  "apiGroups" (list "admissionregistration.k8s.io")
  "resources" (list "mutatingwebhookconfigurations")
  "resourceNames" (list (include "proxmox-node-webhook.fullname" .))
  "verbs" (list "get" "patch")
))) }}
{{- end }}

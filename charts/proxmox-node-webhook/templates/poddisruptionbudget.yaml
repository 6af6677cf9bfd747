{{- if and .Values.podDisruptionBudget.enabled (not .Values.useDaemonSet) }}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ include "proxmox-node-webhook.fullname" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "proxmox-node-webhook.labels" . | nindent 4 }}
spec:
  maxUnavailable: {{ .Values.podDisruptionBudget.maxUnavailable }}
  # A pod that waits for its certificate must not block a drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "proxmox-node-webhook.selectorLabels" . | nindent 6 }}
{{- end }}

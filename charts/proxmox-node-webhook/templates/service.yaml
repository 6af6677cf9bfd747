apiVersion: v1
kind: Service
metadata:
  name: {{ include "proxmox-node-webhook.fullname" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "proxmox-node-webhook.labels" . | nindent 4 }}
spec:
  selector:
    {{- include "proxmox-node-webhook.selectorLabels" . | nindent 4 }}
  ports:
    {{- if .Values.webhook.enabled }}
    - name: https
      port: {{ .Values.webhook.servicePort }}
      targetPort: https
    {{- end }}
    - name: metrics
      port: {{ .Values.metrics.port }}
      targetPort: metrics

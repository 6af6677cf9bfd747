{{- if .Values.prometheusRule.enabled }}
{{- $group := .Files.Get "files/alerts.yaml" | fromYaml | dig "groups" list | first }}
{{- $disabled := .Values.prometheusRule.disabled | default list }}
{{- $rules := list }}
{{- $unknown := $disabled }}
{{- range $group.rules }}
  {{- $unknown = without $unknown .alert }}
  {{- if not (has .alert $disabled) }}
    {{- $rules = append $rules . }}
  {{- end }}
{{- end }}
{{- with $unknown }}
  {{- fail (printf "prometheusRule.disabled: there is no alert %s" (join ", " .)) }}
{{- end -}}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "proxmox-node-webhook.fullname" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- merge dict (.Values.prometheusRule.labels | default dict) (include "proxmox-node-webhook.labels" . | fromYaml) | toYaml | nindent 4 }}
spec:
  groups:
    {{- set $group "rules" $rules | list | toYaml | nindent 4 }}
{{- end }}

{{- if .Values.webhook.enabled }}
{{- $name := include "proxmox-node-webhook.fullname" . }}
{{- $annotations := deepCopy (.Values.webhook.annotations | default dict) }}
{{- if and (eq .Values.tls.mode "cert-manager") (not .Values.tls.caBundle) }}
  {{- $annotations = merge $annotations (dict "cert-manager.io/inject-ca-from" (print .Release.Namespace "/" $name)) }}
{{- end }}
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: {{ $name }}
  labels:
    {{- include "proxmox-node-webhook.labels" . | nindent 4 }}
  {{- with $annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
# Two entries, so that a registration does not wait for match conditions that only updates need.
webhooks:
  {{- range $operation := list "CREATE" "UPDATE" }}
  {{- /* Named by mode, so that a change of mode drops the caBundle along with its former writer's claim on it. */}}
  - name: {{ lower $operation }}.{{ $.Values.tls.mode }}.proxmox-node-webhook.internal
    admissionReviewVersions: [v1]
    sideEffects: None
    # Never Fail: the Nodes that this webhook runs on must be able to register without it.
    failurePolicy: Ignore
    timeoutSeconds: {{ $.Values.webhook.timeoutSeconds }}
    clientConfig:
      service:
        name: {{ $name }}
        namespace: {{ $.Release.Namespace | quote }}
        port: {{ $.Values.webhook.servicePort }}
        path: /mutate
      {{- with $.Values.tls.caBundle }}
      caBundle: {{ b64enc . }}
      {{- end }}
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [{{ $operation }}]
        resources: [nodes{{ if eq $operation "UPDATE" }}, nodes/status{{ end }}]
        scope: Cluster
    {{- if eq $operation "UPDATE" }}
    matchConditions:
      - name: not-our-own-write
        expression: >-
          request.userInfo.username != 'system:serviceaccount:{{ $.Release.Namespace }}:{{ include "proxmox-node-webhook.serviceAccountName" $ }}'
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
    {{- end }}
  {{- end }}
{{- end }}

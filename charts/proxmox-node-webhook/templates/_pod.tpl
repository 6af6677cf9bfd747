{{- define "proxmox-node-webhook.pod" -}}
{{- $mode := include "proxmox-node-webhook.tlsMode" . }}
{{- $mountsCertificate := has $mode (list "cert-manager" "existing") -}}
serviceAccountName: {{ include "proxmox-node-webhook.serviceAccountName" . }}
automountServiceAccountToken: true
enableServiceLinks: false
dnsPolicy: {{ default "Default" .Values.dnsPolicy }}
{{- if or .Values.hostNetwork .Values.useDaemonSet }}
hostNetwork: true
{{- end }}
{{- range $key := list "priorityClassName" "imagePullSecrets" "hostAliases" "nodeSelector" "initContainers" }}
{{- with get $.Values $key }}
{{ toYaml (dict $key .) }}
{{- end }}
{{- end }}
{{- with .Values.podSecurityContext }}
securityContext:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- $affinity := deepCopy (.Values.affinity | default dict) }}
{{- if not (or .Values.useDaemonSet (hasKey $affinity "podAntiAffinity")) }}
  {{- $affinity = set $affinity "podAntiAffinity" (include "proxmox-node-webhook.spread" . | fromYaml) }}
{{- end }}
{{- with $affinity }}
affinity:
  {{- toYaml . | nindent 2 }}
{{- end }}
tolerations:
  {{- concat (include "proxmox-node-webhook.tolerations" . | fromYamlArray) (.Values.tolerations | default list) | uniq | toYaml | nindent 2 }}
containers:
  - name: proxmox-node-webhook
    image: "{{ .Values.image.repository }}:{{ default .Chart.AppVersion .Values.image.tag }}{{ with .Values.image.digest }}@{{ . }}{{ end }}"
    imagePullPolicy: {{ .Values.image.pullPolicy }}
    args:
      {{- include "proxmox-node-webhook.args" . | nindent 6 }}
    env:
      - name: POD_NAME
        valueFrom:
          fieldRef:
            fieldPath: metadata.name
      {{- if .Values.apiServer.host }}
      - name: KUBERNETES_SERVICE_HOST
        value: {{ .Values.apiServer.host | quote }}
      - name: KUBERNETES_SERVICE_PORT
        value: {{ .Values.apiServer.port | quote }}
      {{- end }}
      {{- with .Values.extraEnvs }}
      {{- toYaml . | nindent 6 }}
      {{- end }}
    ports:
      {{- if $mode }}
      - name: https
        containerPort: {{ .Values.webhook.port }}
      {{- end }}
      - name: metrics
        containerPort: {{ .Values.metrics.port }}
    # Not /readyz: a pod that waits for its certificate is already doing the controller's work.
    livenessProbe:
      httpGet:
        path: /healthz
        port: metrics
      periodSeconds: 10
      timeoutSeconds: 5
      failureThreshold: 6
    readinessProbe:
      httpGet:
        path: /readyz
        port: metrics
      periodSeconds: 3
      timeoutSeconds: 3
    terminationMessagePolicy: FallbackToLogsOnError
    {{- range $key := list "securityContext" "resources" }}
    {{- with get $.Values $key }}
    {{- toYaml (dict $key .) | nindent 4 }}
    {{- end }}
    {{- end }}
    volumeMounts:
      - name: cloud-config
        mountPath: /etc/proxmox
        readOnly: true
      {{- if $mountsCertificate }}
      - name: serving-certificate
        mountPath: /etc/proxmox-node-webhook/tls
        readOnly: true
      {{- end }}
      {{- with .Values.extraVolumeMounts }}
      {{- toYaml . | nindent 6 }}
      {{- end }}
volumes:
  - name: cloud-config
    secret:
      secretName: {{ default (include "proxmox-node-webhook.fullname" .) .Values.existingConfigSecret }}
      defaultMode: 288 # 0440
      items:
        - key: {{ empty .Values.existingConfigSecret | ternary "config.yaml" .Values.existingConfigSecretKey }}
          path: config.yaml
  {{- if $mountsCertificate }}
  - name: serving-certificate
    secret:
      secretName: {{ include "proxmox-node-webhook.tlsSecret" . }}
      defaultMode: 288 # 0440
      # The issuer may itself be waiting for this controller to initialize a Node.
      optional: true
  {{- end }}
  {{- with .Values.extraVolumes }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- end }}

{{- define "proxmox-node-webhook.args" -}}
{{- $mode := include "proxmox-node-webhook.tlsMode" . -}}
- run
- --config=/etc/proxmox/config.yaml
- --namespace={{ .Release.Namespace }}
- --controllers={{ join "," .Values.enabledControllers }}
- --v={{ .Values.logVerbosityLevel }}
- --log-format={{ .Values.logFormat }}
- --admin-listen=:{{ .Values.metrics.port }}
{{- if not $mode }}
- --no-webhook
{{- else }}
- --listen=:{{ .Values.webhook.port }}
- --shutdown-delay={{ .Values.webhook.shutdownDelay }}
{{- if eq $mode "self-managed" }}
- --tls-secret={{ include "proxmox-node-webhook.tlsSecret" . }}
- --tls-dns-name={{ include "proxmox-node-webhook.dnsName" . }}
- --tls-leaf-lifetime={{ .Values.tls.lifetime }}
- --webhook-config={{ include "proxmox-node-webhook.fullname" . }}
{{- else }}
- --tls-cert-file=/etc/proxmox-node-webhook/tls/tls.crt
- --tls-private-key-file=/etc/proxmox-node-webhook/tls/tls.key
{{- end }}
{{- end }}
{{- with .Values.extraArgs }}
{{ toYaml . }}
{{- end }}
{{- end }}

{{/* What the Nodes of a new cluster carry. Not-ready is NoSchedule only, so that pods still leave a dead Node. */}}
{{- define "proxmox-node-webhook.tolerations" -}}
- {key: node.cloudprovider.kubernetes.io/uninitialized, operator: Exists, effect: NoSchedule}
- {key: node.cluster.x-k8s.io/uninitialized, operator: Exists, effect: NoSchedule}
- {key: node.kubernetes.io/not-ready, operator: Exists, effect: NoSchedule}
- {key: node-role.kubernetes.io/control-plane, operator: Exists}
- {key: node-role.kubernetes.io/etcd, operator: Exists}
- {key: CriticalAddonsOnly, operator: Exists}
{{- if or .Values.hostNetwork .Values.useDaemonSet }}
- {key: node.kubernetes.io/network-unavailable, operator: Exists, effect: NoSchedule}
{{- end }}
{{- end }}

{{/* By host name, as the zone label does not exist before this controller has run. */}}
{{- define "proxmox-node-webhook.spread" -}}
preferredDuringSchedulingIgnoredDuringExecution:
  - weight: 100
    podAffinityTerm:
      topologyKey: kubernetes.io/hostname
      labelSelector:
        matchLabels:
          {{- include "proxmox-node-webhook.selectorLabels" . | nindent 10 }}
{{- end }}

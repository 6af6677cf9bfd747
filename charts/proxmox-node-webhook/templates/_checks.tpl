{{/* What the schema cannot say, or cannot say helpfully. */}}
{{- define "proxmox-node-webhook.checks" -}}
{{- $faults := list }}
{{- $mode := include "proxmox-node-webhook.tlsMode" . }}
{{- $tls := .Values.tls }}
{{- if contains "proxmox-cloud-controller-manager" (base .Values.image.repository) }}
  {{- $faults = append $faults "image.repository names the image of proxmox-cloud-controller-manager, which this chart cannot run. Set it to your proxmox-node-webhook image, and remove a copied image.tag." }}
{{- end }}
{{- if not (or .Values.existingConfigSecret (.Values.config).clusters) }}
  {{- $faults = append $faults "No Proxmox cluster is configured. Set config.clusters, or existingConfigSecret." }}
{{- end }}
{{- if and (eq $mode "existing") (not $tls.existingSecret) }}
  {{- $faults = append $faults "tls.mode existing needs tls.existingSecret, the name of a Secret with tls.crt and tls.key." }}
{{- end }}
{{- if and (eq $mode "existing") (not $tls.caBundle) (not .Values.webhook.annotations) }}
  {{- $faults = append $faults "tls.mode existing needs tls.caBundle, or webhook.annotations for a CA injector." }}
{{- end }}
{{- if and $mode (ne $mode "existing") $tls.existingSecret }}
  {{- $faults = append $faults "tls.existingSecret is used only with tls.mode existing." }}
{{- end }}
{{- if and $mode (ne $mode "cert-manager") $tls.certManager.issuerRef }}
  {{- $faults = append $faults "tls.certManager.issuerRef is used only with tls.mode cert-manager." }}
{{- end }}
{{- if and $mode $tls.caBundle (ne $mode "existing") (not $tls.certManager.issuerRef) }}
  {{- $faults = append $faults "tls.caBundle is used only with tls.mode existing or with tls.certManager.issuerRef." }}
{{- end }}
{{- if and $tls.caBundle (or (not (contains "-----BEGIN CERTIFICATE-----" $tls.caBundle)) (contains "PRIVATE KEY" $tls.caBundle)) }}
  {{- $faults = append $faults "tls.caBundle must hold PEM certificates, not base64 and no key. Try --set-file tls.caBundle=ca.crt." }}
{{- end }}
{{- if and (has $mode (list "self-managed" "cert-manager")) (not (regexMatch "[1-9]" $tls.lifetime)) }}
  {{- $faults = append $faults "tls.lifetime must not be zero. Leave it out to get 720h." }}
{{- end }}
{{- if and $mode (has (int .Values.metrics.port) (list (int .Values.webhook.port) (int .Values.webhook.servicePort))) }}
  {{- $faults = append $faults "metrics.port must differ from webhook.port and webhook.servicePort." }}
{{- end }}
{{- with $faults }}
  {{- fail (print "\n\n" (join "\n" .)) }}
{{- end }}
{{- end }}

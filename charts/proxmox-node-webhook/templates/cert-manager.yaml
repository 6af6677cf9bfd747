{{- if eq (include "proxmox-node-webhook.tlsMode" .) "cert-manager" }}
{{- $name := include "proxmox-node-webhook.fullname" . }}
{{- if not .Values.tls.certManager.issuerRef }}
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: {{ $name }}-self-signed
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "proxmox-node-webhook.labels" . | nindent 4 }}
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: {{ $name }}-ca
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "proxmox-node-webhook.labels" . | nindent 4 }}
spec:
  isCA: true
  commonName: proxmox-node-webhook CA
  secretName: {{ $name }}-ca
  secretTemplate:
    labels:
      {{- include "proxmox-node-webhook.selectorLabels" . | nindent 6 }}
  duration: 87600h
  privateKey:
    algorithm: ECDSA
    size: 256
    # With the same key, a renewed CA still vouches for the certificate being served.
    rotationPolicy: Never
  issuerRef:
    kind: Issuer
    name: {{ $name }}-self-signed
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: {{ $name }}-ca
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "proxmox-node-webhook.labels" . | nindent 4 }}
spec:
  ca:
    secretName: {{ $name }}-ca
---
{{- end }}
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "proxmox-node-webhook.labels" . | nindent 4 }}
spec:
  dnsNames:
    - {{ include "proxmox-node-webhook.dnsName" . }}
  secretName: {{ include "proxmox-node-webhook.tlsSecret" . }}
  secretTemplate:
    labels:
      {{- include "proxmox-node-webhook.selectorLabels" . | nindent 6 }}
  duration: {{ .Values.tls.lifetime }}
  usages: [digital signature, server auth]
  privateKey:
    algorithm: ECDSA
    size: 256
    rotationPolicy: Always
  issuerRef:
    {{- default (dict "kind" "Issuer" "name" (print $name "-ca")) .Values.tls.certManager.issuerRef | toYaml | nindent 4 }}
{{- end }}

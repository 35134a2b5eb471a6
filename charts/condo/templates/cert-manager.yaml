{{- if .Values.certManager.enabled -}}
# No cainjector annotation: the operator copies ca.crt from the Secret into the webhook entries.
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: condo
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "condo.labels" . | nindent 4 }}
spec:
  secretName: condo-tls
  dnsNames:
    - condo.{{ .Release.Namespace }}.svc
  usages: [digital signature, server auth]
  duration: 2160h0m0s
  renewBefore: 720h0m0s
  privateKey:
    algorithm: ECDSA
    size: 256
    encoding: PKCS8
    rotationPolicy: Always
  issuerRef:
    {{- .Values.certManager.issuerRef | default (dict "kind" "Issuer" "name" "condo-ca") | toYaml | nindent 4 }}
{{- if not .Values.certManager.issuerRef }}
---
# A CA that outlives the serving certificate. Were that one self-signed, each renewal would change what the API server
# has to trust, and requests would fail until it caught up.
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: condo-ca
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "condo.labels" . | nindent 4 }}
spec:
  ca:
    secretName: condo-ca
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: condo-ca
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "condo.labels" . | nindent 4 }}
spec:
  secretName: condo-ca
  isCA: true
  commonName: condo-ca
  duration: 87600h0m0s
  privateKey:
    algorithm: ECDSA
    size: 256
    # With the same key, a renewed CA still vouches for the certificate in use.
    rotationPolicy: Never
  issuerRef:
    kind: Issuer
    name: condo-self-signed
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: condo-self-signed
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "condo.labels" . | nindent 4 }}
spec:
  selfSigned: {}
{{- end }}
{{- end }}

{{- if .Values.networkPolicy.enabled -}}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: condo
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "condo.labels" . | nindent 4 }}
spec:
  podSelector:
    matchLabels:
      {{- include "condo.selectorLabels" . | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    # No selector finds the API server on every platform, and shutting it out would be an outage.
    - ports:
        - port: 9443
      {{- with .Values.networkPolicy.webhookFrom }}
      from:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    {{- with .Values.networkPolicy.metricsFrom }}
    - ports:
        - port: 8080
      from:
        {{- toYaml . | nindent 8 }}
    {{- end }}
{{- end }}

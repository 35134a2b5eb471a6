# Empty, so that every render is the same and no upgrade replaces the CA. The operator or cert-manager fills it.
apiVersion: v1
kind: Secret
metadata:
  name: condo-tls
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "condo.labels" . | nindent 4 }}
type: Opaque

{{- /* Over a single replica, a budget would either block every drain or protect nothing. */}}
{{- if and .Values.podDisruptionBudget.enabled (gt (int64 .Values.replicaCount) 1) -}}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: condo
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "condo.labels" . | nindent 4 }}
spec:
  maxUnavailable: 1
  # A replica that is not ready serves nobody, and should not hold up a drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "condo.selectorLabels" . | nindent 6 }}
{{- end }}

apiVersion: v1
kind: ConfigMap
metadata:
  name: condo
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "condo.labels" . | nindent 4 }}
data:
  {{- /* Helm reads numbers as floats, and would print a large one with an exponent. */}}
  settings.yaml: |
    systemNamespaces: {{ toJson .Values.systemNamespaces }}
    admission:
      mode: {{ .Values.admission.mode }}
    spotPriority: {{ int64 .Values.spotPriority }}
    maxGracePeriodSeconds: {{ int64 .Values.maxGracePeriodSeconds }}
    {{- /* helm upgrade --reuse-values leaves out the values that an earlier chart did not have. */}}
    releaseDelaySeconds: {{ .Values.releaseDelaySeconds | kindIs "invalid" | ternary 60 .Values.releaseDelaySeconds | int64 }}
    ownerClasses:
      enabled: {{ dig "ownerClasses" "enabled" false .Values.AsMap }}
    {{- /* What is left out here takes the operator's default, and so does an empty base. */}}
    {{- $earned := deepCopy (.Values.earnedSpot | default dict) }}
    earnedSpot: {{ empty $earned.base | ternary (omit $earned "base") $earned | toJson }}
    usage: {{ .Values.usage | default dict | toJson }}

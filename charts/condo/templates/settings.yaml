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
    releaseDelaySeconds: {{ int64 .Values.releaseDelaySeconds }}
    ownerClasses: {{ toJson .Values.ownerClasses }}
    queue: {{ toJson .Values.queue }}
    {{- /* An empty base is left out, so that the operator's default applies. */}}
    earnedSpot: {{ empty .Values.earnedSpot.base | ternary (omit .Values.earnedSpot "base") .Values.earnedSpot | toJson }}
    usage: {{ toJson .Values.usage }}

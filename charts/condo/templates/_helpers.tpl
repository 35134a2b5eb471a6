{{/*
A cluster has one Condo, and the operator finds its objects by name, so no name derives from the release.
*/}}

{{- define "condo.selectorLabels" -}}
app.kubernetes.io/name: condo
{{- end }}

{{- define "condo.labels" -}}
{{ include "condo.selectorLabels" . }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* The usual labels and a user's, without duplicate keys. Takes (list $ extra); ours win. */}}
{{- define "condo.labelsWith" -}}
{{ merge (include "condo.labels" (first .) | fromYaml) (last . | default dict) | toYaml }}
{{- end }}

{{/* The subject of every binding that gives the operator a right. */}}
{{- define "condo.operatorSubject" -}}
- kind: ServiceAccount
  name: condo
  namespace: {{ .Release.Namespace | quote }}
{{- end }}

{{- define "condo.image" -}}
{{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
{{- end }}

{{/* Where a pod with the operator's rights may run. It ends inside the pod's affinity. */}}
{{- define "condo.placement" -}}
{{- with .Values.nodeSelector }}
nodeSelector:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- $tolerations := .Values.tolerations | default list }}
{{- if not .Values.keepOffGrantedNodes }}
  {{- range list "kubecondo.io/pool" "kubecondo.io/closed" }}
    {{- $tolerations = append $tolerations (dict "key" . "operator" "Exists") }}
  {{- end }}
{{- end }}
{{- with $tolerations }}
tolerations:
  {{- toYaml . | nindent 2 }}
{{- end }}
affinity:
  {{- if .Values.keepOffGrantedNodes }}
  # A contributor has root on a granted node, and could take the operator's token there. The taint is not
  # enough, since it may be PreferNoSchedule. A node that has just joined has only the second label.
  nodeAffinity:
    requiredDuringSchedulingIgnoredDuringExecution:
      nodeSelectorTerms:
        - matchExpressions:
            - key: node-restriction.kubernetes.io/condo-pool
              operator: DoesNotExist
            - key: kubecondo.io/granted
              operator: DoesNotExist
  {{- end }}
{{- end }}

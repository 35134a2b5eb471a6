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

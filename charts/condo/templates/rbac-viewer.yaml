{{- if .Values.viewer.enabled -}}
# Enough to find spot capacity. Pods are left out unless asked for, since their specs can hold other people's secrets.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: condo-viewer
  labels:
    {{- include "condo.labels" . | nindent 4 }}
rules:
  - apiGroups: [kubecondo.io]
    resources: [dedicatednodepools, nodegrants, usagereports, capacityreports]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, list, watch]
  - apiGroups: [resource.k8s.io]
    resources: [deviceclasses, devicetaintrules, resourceslices]
    verbs: [get, list, watch]
  {{- if .Values.viewer.pods }}
  - apiGroups: [resource.k8s.io]
    resources: [resourceclaims, resourceclaimtemplates]
    verbs: [list]
  - apiGroups: [""]
    resources: [pods, namespaces]
    verbs: [list]
  {{- end }}
  - apiGroups: [scheduling.k8s.io]
    resources: [priorityclasses]
    verbs: [get, list, watch]
---
# In the ClusterRole, this rule would open a ConfigMap of that name in every namespace.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: condo-viewer
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "condo.labels" . | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [condo]
    verbs: [get]
  # It shows whether the published figures are being kept up to date.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [condo]
    verbs: [get]
{{- with .Values.viewer.subjects }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: condo-viewer
  labels:
    {{- include "condo.labels" $ | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: condo-viewer
subjects:
  {{- toYaml . | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: condo-viewer
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- include "condo.labels" $ | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: condo-viewer
subjects:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}

apiVersion: v1
kind: ServiceAccount
metadata:
  name: condo
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "condo.labels" . | nindent 4 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: condo
  labels:
    {{- include "condo.labels" . | nindent 4 }}
rules:
  - apiGroups: [kubecondo.io]
    resources: [dedicatednodepools, nodegrants]
    verbs: [list, watch]
  - apiGroups: [kubecondo.io]
    resources: [dedicatednodepools/status, nodegrants/status]
    verbs: [patch]
  - apiGroups: [kubecondo.io]
    resources: [usagereports, userreports, departurereports]
    verbs: [get, list, create, update, delete]
  - apiGroups: [kubecondo.io]
    resources: [capacityreports]
    verbs: [get, list, watch, create, update]
  - apiGroups: [kubecondo.io]
    resources: [queuereports]
    verbs: [list, create, patch, delete]
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, list, watch, patch]
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, watch, patch, delete]
  # A pod's deadline is kept in a condition, where its author cannot edit it.
  - apiGroups: [""]
    resources: [pods/status]
    verbs: [patch]
  - apiGroups: [""]
    resources: [pods/eviction]
    verbs: [create]
  # Pools pick members by their labels, and a Namespace can ask for a pool.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [list, watch]
  # A pod is not steered to a pool from which its volume cannot be reached.
  - apiGroups: [""]
    resources: [persistentvolumes]
    verbs: [list, watch]
  # A gang stays whole in the queue while one of its pods lacks a claim.
  - apiGroups: [""]
    resources: [persistentvolumeclaims]
    verbs: [get]
  # A Job knows how many of a gang's pods are done, even once they have been deleted.
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [get]
  # A workload's template does not yet have the default requests and limits that its pods will get.
  - apiGroups: [""]
    resources: [limitranges]
    verbs: [list, watch]
  # Overflow pods on shared nodes are charged to a quota by a second one, which holds what they leave of it.
  - apiGroups: [""]
    resources: [resourcequotas]
    verbs: [list, watch, create, patch, delete]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
  - apiGroups: [apps]
    resources: [daemonsets]
    verbs: [get, list, watch]
  - apiGroups: [resource.k8s.io]
    resources: [deviceclasses, devicetaintrules, resourceslices, resourceclaims, resourceclaimtemplates]
    verbs: [list, watch]
  - apiGroups: [scheduling.k8s.io]
    resources: [priorityclasses]
    verbs: [list, watch, create]
  # A class's value is immutable, so a wrong one has to be made again.
  - apiGroups: [scheduling.k8s.io]
    resources: [priorityclasses]
    resourceNames: [spot-low-priority, condo-spot-earned, condo-owner, condo-owner-high, condo-owner-low]
    verbs: [delete]
  # To ask whether a DaemonSet's author may patch nodes.
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    resourceNames: [condo]
    verbs: [list, watch, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: condo
  labels:
    {{- include "condo.labels" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: condo
subjects:
  {{- include "condo.operatorSubject" . | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: condo
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "condo.labels" . | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [condo]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [condo-tls]
    verbs: [list, watch{{ if not .Values.certManager.enabled }}, create, patch{{ end }}]
  # A POST has no name yet when it is authorized.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [condo]
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: condo
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "condo.labels" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: condo
subjects:
  {{- include "condo.operatorSubject" . | nindent 2 }}
---
# Before a NoExecute taint, the operator waits for the controller manager to renew its Lease: one that has stalled
# has not seen the pods' new tolerations, and would delete them.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: condo-controller-manager-lease
  namespace: kube-system
  labels:
    {{- include "condo.labels" . | nindent 4 }}
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [kube-controller-manager]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: condo-controller-manager-lease
  namespace: kube-system
  labels:
    {{- include "condo.labels" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: condo-controller-manager-lease
subjects:
  {{- include "condo.operatorSubject" . | nindent 2 }}

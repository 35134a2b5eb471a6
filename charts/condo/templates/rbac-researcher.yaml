# Whoever may run workloads in a namespace may claim the nodes that were granted to it. Grants stay with admins.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: condo-researcher
  labels:
    {{- include "condo.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
  - apiGroups: [kubecondo.io]
    resources: [dedicatednodepools]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: condo-researcher-view
  labels:
    {{- include "condo.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [kubecondo.io]
    resources: [dedicatednodepools, departurereports, queuereports, userreports]
    verbs: [get, list, watch]

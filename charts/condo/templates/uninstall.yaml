{{- define "condo.uninstallMetadata" -}}
name: condo-uninstall
labels:
  {{- /* Not the operator's labels, which its Service selects. */}}
  app.kubernetes.io/name: condo-uninstall
  app.kubernetes.io/instance: {{ .Release.Name | quote }}
annotations:
  helm.sh/hook: post-delete
  helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
{{- end }}

{{- /* With webhook.url the operator runs outside the cluster, which may then have no image of it. */}}
{{- if not .Values.webhook.url -}}
# Once the webhooks have gone no pod is queued any more, and this releases those that still wait.
apiVersion: v1
kind: ServiceAccount
metadata:
  namespace: {{ .Release.Namespace | quote }}
  {{- include "condo.uninstallMetadata" . | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "condo.uninstallMetadata" . | nindent 2 }}
rules:
  - apiGroups: [kubecondo.io]
    resources: [dedicatednodepools, nodegrants]
    verbs: [list]
  - apiGroups: [scheduling.k8s.io]
    resources: [priorityclasses]
    verbs: [list]
  - apiGroups: [""]
    resources: [namespaces, nodes, pods]
    verbs: [list]
  - apiGroups: [""]
    resources: [pods, pods/status]
    verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  {{- include "condo.uninstallMetadata" . | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: condo-uninstall
subjects:
  - kind: ServiceAccount
    name: condo-uninstall
    namespace: {{ .Release.Namespace | quote }}
---
apiVersion: batch/v1
kind: Job
metadata:
  namespace: {{ .Release.Namespace | quote }}
  {{- include "condo.uninstallMetadata" . | nindent 2 }}
    helm.sh/hook-weight: "1"
spec:
  backoffLimit: 3
  template:
    spec:
      serviceAccountName: condo-uninstall
      restartPolicy: Never
      enableServiceLinks: false
      {{- with .Values.imagePullSecrets }}
      imagePullSecrets:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: release
          image: {{ include "condo.image" . }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args: [--log-format={{ .Values.log.format }}, release-all]
          {{- with .Values.resources }}
          resources:
            {{- toYaml . | nindent 12 }}
          {{- end }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          terminationMessagePolicy: FallbackToLogsOnError
      {{- include "condo.placement" . | trim | nindent 6 }}
{{- end }}

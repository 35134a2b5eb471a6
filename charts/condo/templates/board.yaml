{{- if .Values.board.enabled -}}
{{- /* With the operator's name, its Service and disruption budget would select these pods too. */ -}}
{{- $selector := dict "app.kubernetes.io/name" "condo-board" -}}
{{- $labels := merge (deepCopy $selector) (include "condo.labels" . | fromYaml) -}}
{{- $metadata := dict "name" "condo-board" "labels" $labels -}}
{{- $namespaced := merge (dict "namespace" .Release.Namespace) $metadata | toYaml | nindent 2 -}}
apiVersion: v1
kind: ServiceAccount
metadata: {{- $namespaced }}
{{- range $kind := list "ClusterRole" "Role" }}
{{- $own := ternary $namespaced ($metadata | toYaml | nindent 2) (eq $kind "Role") }}
---
# A part of what the viewer role may read.
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata: {{- $own }}
rules:
  {{- if eq $kind "Role" }}
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [condo]
    verbs: [get]
  {{- else }}
  - apiGroups: [kubecondo.io]
    resources: [dedicatednodepools, usagereports, capacityreports]
    verbs: [get, list, watch]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata: {{- $own }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: condo-board
subjects:
  - kind: ServiceAccount
    name: condo-board
    namespace: {{ $.Release.Namespace | quote }}
{{- end }}
---
apiVersion: v1
kind: Service
metadata: {{- $namespaced }}
spec:
  type: ClusterIP
  selector:
    {{- toYaml $selector | nindent 4 }}
  ports:
    - name: http
      port: 80
      targetPort: http
{{- if .Values.board.networkPolicy.enabled }}
---
# The board has no sign-in. A rule with no peers would admit everybody, so then there is no rule.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- $namespaced }}
spec:
  podSelector:
    matchLabels:
      {{- toYaml $selector | nindent 6 }}
  policyTypes: [Ingress]
  {{- with .Values.board.networkPolicy.from }}
  ingress:
    - ports:
        - port: 8080
      from:
        {{- toYaml . | nindent 8 }}
  {{- end }}
{{- end }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {{- $namespaced }}
spec:
  replicas: 1
  selector:
    matchLabels:
      {{- toYaml $selector | nindent 6 }}
  template:
    metadata:
      labels:
        {{- toYaml $labels | nindent 8 }}
    spec:
      serviceAccountName: condo-board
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
        - name: board
          image: {{ include "condo.image" . }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - --namespace={{ .Release.Namespace }}
            - --log-format={{ .Values.log.format }}
            - --log-level={{ .Values.log.level }}
            - board
            - --address=:8080
          ports:
            - name: http
              containerPort: 8080
          readinessProbe:
            httpGet:
              path: /healthz
              port: http
            periodSeconds: 2
          resources:
            {{- .Values.board.resources | default .Values.resources | toYaml | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          terminationMessagePolicy: FallbackToLogsOnError
      {{- with .Values.nodeSelector }}
      nodeSelector:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with .Values.tolerations }}
      tolerations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
{{- end }}

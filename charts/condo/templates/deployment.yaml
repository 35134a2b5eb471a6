apiVersion: apps/v1
kind: Deployment
metadata:
  name: condo
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "condo.labels" . | nindent 4 }}
spec:
  replicas: {{ int64 .Values.replicaCount }}
  selector:
    matchLabels:
      {{- include "condo.selectorLabels" . | nindent 6 }}
  # A replica goes only once its successor answers admission from a warm cache.
  strategy:
    type: RollingUpdate
    rollingUpdate:
      maxUnavailable: 0
      maxSurge: 1
  template:
    metadata:
      labels:
        {{- include "condo.labelsWith" (list . .Values.podLabels) | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: condo
      enableServiceLinks: false
      {{- with .Values.priorityClassName }}
      priorityClassName: {{ quote . }}
      {{- end }}
      {{- with .Values.imagePullSecrets }}
      imagePullSecrets:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      # No runAsUser: the image names a user, and OpenShift assigns its own.
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: operator
          image: {{ include "condo.image" . }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - --webhook-address=:9443
            - --metrics-address=:8080
            - --log-format={{ .Values.log.format }}
            - --log-level={{ .Values.log.level }}
            {{- if .Values.certManager.enabled }}
            - --external-certificates
            {{- end }}
          env:
            {{- /* Without these, each thread keeps the memory of the largest scrape or list that it has handled. */}}
            - name: GLIBC_TUNABLES
              value: {{ .Files.Get "files/glibc-tunables" | trim | quote }}
            - name: POD_NAMESPACE
              valueFrom:
                fieldRef:
                  fieldPath: metadata.namespace
            - name: POD_NAME
              valueFrom:
                fieldRef:
                  fieldPath: metadata.name
          ports:
            - name: webhook
              containerPort: 9443
            - name: metrics
              containerPort: 8080
          readinessProbe:
            httpGet:
              path: /readyz
              port: metrics
            periodSeconds: 2
            timeoutSeconds: 2
          # Patient, because a restart costs a new list of every pod in the cluster.
          livenessProbe:
            httpGet:
              path: /healthz
              port: metrics
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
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
        # Only preferred, or a rolling update would stall on a cluster with no node to spare.
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels:
                    {{- include "condo.selectorLabels" . | nindent 20 }}

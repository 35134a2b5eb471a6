# values.schema.json describes every value.

# Settings. The operator follows changes to these without a restart.
systemNamespaces: ["openshift-*"]
admission:
  mode: Enforce
spotPriority: -100
maxGracePeriodSeconds: 120
releaseDelaySeconds: 60
ownerClasses:
  enabled: false
queue:
  enabled: false
earnedSpot:
  enabled: false
  base: {}
  days: 30
  minRunSeconds: 600
  weights: {}
usage:
  intervalSeconds: 300
  modelLabels: [nvidia.com/gpu.product, amd.com/gpu.product-name, beta.amd.com/gpu.product-name]

# No image is published: build one, push it, and name it here.
image:
  repository: condo
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

replicaCount: 2
resources:
  requests:
    cpu: 50m
    memory: 64Mi
  limits:
    memory: 256Mi
log:
  format: json
  level: info
podAnnotations: {}
podLabels: {}

priorityClassName: system-cluster-critical
keepOffGrantedNodes: true
nodeSelector:
  kubernetes.io/os: linux
# Condo never marks a control-plane node, so the operator has a place even if every worker is granted.
tolerations:
  - key: node-role.kubernetes.io/control-plane
    operator: Exists
    effect: NoSchedule
podDisruptionBudget:
  enabled: true

crds:
  enabled: true
  keep: true

webhook:
  url: ""

certManager:
  enabled: false
  issuerRef: {}

viewer:
  enabled: false
  pods: false
  subjects:
    - kind: Group
      name: system:authenticated

board:
  enabled: false
  resources: {}
  networkPolicy:
    enabled: true
    from: []

networkPolicy:
  enabled: false
  webhookFrom: []
  metricsFrom: []

serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}
prometheusRule:
  enabled: false
  labels: {}
grafanaDashboard:
  enabled: false
  namespace: ""
  labels:
    grafana_dashboard: "1"

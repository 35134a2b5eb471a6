---
# Source: condo/templates/pdb.yaml
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: condo
  namespace: "condo-system"
  labels:
    app.kubernetes.io/name: condo
    app.kubernetes.io/instance: "condo"
    app.kubernetes.io/version: "0.1.0"
    app.kubernetes.io/managed-by: Helm
spec:
  maxUnavailable: 1
  # A replica that is not ready serves nobody, and should not hold up a drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: condo

---
# Source: condo/templates/rbac-operator.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: condo
  namespace: "condo-system"
  labels:
    app.kubernetes.io/name: condo
    app.kubernetes.io/instance: "condo"
    app.kubernetes.io/version: "0.1.0"
    app.kubernetes.io/managed-by: Helm
---
# Source: condo/templates/secret.yaml
# Empty, so that every render is the same and no upgrade replaces the CA. The operator or cert-manager fills it.
apiVersion: v1
kind: Secret
metadata:
  name: condo-tls
  namespace: "condo-system"
  labels:
    app.kubernetes.io/name: condo
    app.kubernetes.io/instance: "condo"
    app.kubernetes.io/version: "0.1.0"
    app.kubernetes.io/managed-by: Helm
type: Opaque

---
# Source: condo/templates/settings.yaml
apiVersion: v1
kind: ConfigMap
metadata:
  name: condo
  namespace: "condo-system"
  labels:
    app.kubernetes.io/name: condo
    app.kubernetes.io/instance: "condo"
    app.kubernetes.io/version: "0.1.0"
    app.kubernetes.io/managed-by: Helm
data:
  settings.yaml: |
    systemNamespaces: ["openshift-*"]
    admission:
      mode: Enforce
    spotPriority: -100
    maxGracePeriodSeconds: 120

---
# Source: condo/templates/rbac-operator.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: condo
  labels:
    app.kubernetes.io/name: condo
    app.kubernetes.io/instance: "condo"
    app.kubernetes.io/version: "0.1.0"
    app.kubernetes.io/managed-by: Helm
rules:
  - apiGroups: [kubecondo.io]
    resources: [dedicatednodepools, nodegrants]
    verbs: [list, watch]
  - apiGroups: [kubecondo.io]
    resources: [dedicatednodepools/status, nodegrants/status]
    verbs: [patch]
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
  # A pod is not steered to a pool from which its volume cannot be reached.
  - apiGroups: [""]
    resources: [persistentvolumes]
    verbs: [list, watch]
  # A workload's template does not yet have the default requests and limits that its pods will get.
  - apiGroups: [""]
    resources: [limitranges]
    verbs: [list]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
  - apiGroups: [apps]
    resources: [daemonsets]
    verbs: [get, list, watch]
  - apiGroups: [scheduling.k8s.io]
    resources: [priorityclasses]
    verbs: [list, watch, create]
  # A class's value is immutable, so a wrong one has to be made again.
  - apiGroups: [scheduling.k8s.io]
    resources: [priorityclasses]
    resourceNames: [spot-low-priority]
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
# Source: condo/templates/rbac-researcher.yaml
# Whoever may run workloads in a namespace may claim the nodes that were granted to it. Grants stay with admins.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: condo-researcher
  labels:
    app.kubernetes.io/name: condo
    app.kubernetes.io/instance: "condo"
    app.kubernetes.io/version: "0.1.0"
    app.kubernetes.io/managed-by: Helm
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
  - apiGroups: [kubecondo.io]
    resources: [dedicatednodepools]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
---
# Source: condo/templates/rbac-researcher.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: condo-researcher-view
  labels:
    app.kubernetes.io/name: condo
    app.kubernetes.io/instance: "condo"
    app.kubernetes.io/version: "0.1.0"
    app.kubernetes.io/managed-by: Helm
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [kubecondo.io]
    resources: [dedicatednodepools]
    verbs: [get, list, watch]

---
# Source: condo/templates/rbac-operator.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: condo
  labels:
    app.kubernetes.io/name: condo
    app.kubernetes.io/instance: "condo"
    app.kubernetes.io/version: "0.1.0"
    app.kubernetes.io/managed-by: Helm
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: condo
subjects:
  - kind: ServiceAccount
    name: condo
    namespace: "condo-system"
---
# Source: condo/templates/rbac-operator.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: condo
  namespace: "condo-system"
  labels:
    app.kubernetes.io/name: condo
    app.kubernetes.io/instance: "condo"
    app.kubernetes.io/version: "0.1.0"
    app.kubernetes.io/managed-by: Helm
rules:
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [condo]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [condo-tls]
    verbs: [list, watch, create, patch]
  # A POST has no name yet when it is authorized.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [condo]
    verbs: [get, update]
---
# Source: condo/templates/rbac-operator.yaml
# Before a NoExecute taint, the operator waits for the controller manager to renew its Lease: one that has stalled
# has not seen the pods' new tolerations, and would delete them.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: condo-controller-manager-lease
  namespace: kube-system
  labels:
    app.kubernetes.io/name: condo
    app.kubernetes.io/instance: "condo"
    app.kubernetes.io/version: "0.1.0"
    app.kubernetes.io/managed-by: Helm
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [kube-controller-manager]
    verbs: [get]
---
# Source: condo/templates/rbac-operator.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: condo
  namespace: "condo-system"
  labels:
    app.kubernetes.io/name: condo
    app.kubernetes.io/instance: "condo"
    app.kubernetes.io/version: "0.1.0"
    app.kubernetes.io/managed-by: Helm
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: condo
subjects:
  - kind: ServiceAccount
    name: condo
    namespace: "condo-system"
---
# Source: condo/templates/rbac-operator.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: condo-controller-manager-lease
  namespace: kube-system
  labels:
    app.kubernetes.io/name: condo
    app.kubernetes.io/instance: "condo"
    app.kubernetes.io/version: "0.1.0"
    app.kubernetes.io/managed-by: Helm
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: condo-controller-manager-lease
subjects:
  - kind: ServiceAccount
    name: condo
    namespace: "condo-system"

---
# Source: condo/templates/service.yaml
apiVersion: v1
kind: Service
metadata:
  name: condo
  namespace: "condo-system"
  labels:
    app.kubernetes.io/name: condo
    app.kubernetes.io/instance: "condo"
    app.kubernetes.io/version: "0.1.0"
    app.kubernetes.io/managed-by: Helm
spec:
  selector:
    app.kubernetes.io/name: condo
  ports:
    - name: webhook
      port: 443
      targetPort: webhook
    - name: metrics
      port: 8080
      targetPort: metrics

---
# Source: condo/templates/deployment.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: condo
  namespace: "condo-system"
  labels:
    app.kubernetes.io/name: condo
    app.kubernetes.io/instance: "condo"
    app.kubernetes.io/version: "0.1.0"
    app.kubernetes.io/managed-by: Helm
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: condo
  # A replica goes only once its successor answers admission from a warm cache.
  strategy:
    type: RollingUpdate
    rollingUpdate:
      maxUnavailable: 0
      maxSurge: 1
  template:
    metadata:
      labels:
        app.kubernetes.io/instance: condo
        app.kubernetes.io/managed-by: Helm
        app.kubernetes.io/name: condo
        app.kubernetes.io/version: 0.1.0
    spec:
      serviceAccountName: condo
      enableServiceLinks: false
      priorityClassName: "system-cluster-critical"
      # No runAsUser: the image names a user, and OpenShift assigns its own.
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: operator
          image: "condo:0.1.0"
          imagePullPolicy: IfNotPresent
          args:
            - --webhook-address=:9443
            - --metrics-address=:8080
            - --log-format=json
            - --log-level=info
          env:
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
          resources:
            limits:
              memory: 256Mi
            requests:
              cpu: 50m
              memory: 64Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          terminationMessagePolicy: FallbackToLogsOnError
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
        - effect: NoSchedule
          key: node-role.kubernetes.io/control-plane
          operator: Exists
      affinity:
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
        # Only preferred, or a rolling update would stall on a cluster with no node to spare.
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels:
                    app.kubernetes.io/name: condo

---
# Source: condo/templates/webhooks-mutating.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: condo
  labels:
    app.kubernetes.io/name: condo
    app.kubernetes.io/instance: "condo"
    app.kubernetes.io/version: "0.1.0"
    app.kubernetes.io/managed-by: Helm
# The three pod entries exclude each other, so a pod costs one call at most. Their order matters, because an entry's
# condition sees the patches of those before it.
webhooks:
  # Tolerations that could reach somebody else's nodes: the only new pods that wait for the operator.
  - name: pod-guard.kubecondo.io
    failurePolicy: Fail
    admissionReviewVersions: [v1]
    sideEffects: None
    timeoutSeconds: 5
    clientConfig:
      service:
        namespace: "condo-system"
        name: condo
        path: /pod-guard
    reinvocationPolicy: Never
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE]
        resources: [pods]
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: ["kube-system","condo-system"]
    matchConditions:
      - name: wanted
        expression: |-
          !request.namespace.startsWith("openshift-") &&
          object.spec.?tolerations.orValue([]).exists(t,
            t.?key.orValue('') in ['kubecondo.io/pool', 'kubecondo.io/closed'] &&
            (object.metadata.?labels[?'kubecondo.io/spot'].hasValue() ||
            !((object.spec.?priorityClassName.orValue('') == 'spot-low-priority')
              ? t.key == 'kubecondo.io/pool'
              : t.?operator.orValue('') in ['', 'Equal'] && t.?value.orValue('').startsWith(request.namespace + '.')))) &&
          !(request.userInfo.username.startsWith('system:node:') ||
            (request.userInfo.username in ['system:serviceaccount:kube-system:daemon-set-controller', 'system:kube-controller-manager'] &&
            object.metadata.?ownerReferences.orValue([]).exists(o, o.kind == 'DaemonSet' && o.?controller.orValue(false))))
  # Spot pods, pods with our labels, and pods that would get past a taint without naming it.
  - name: pod-asks.kubecondo.io
    failurePolicy: Ignore
    admissionReviewVersions: [v1]
    sideEffects: None
    timeoutSeconds: 5
    clientConfig:
      service:
        namespace: "condo-system"
        name: condo
        path: /pod-asks
    reinvocationPolicy: Never
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE]
        resources: [pods]
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: ["kube-system","condo-system"]
    matchConditions:
      - name: wanted
        expression: |-
          !request.namespace.startsWith("openshift-") &&
          ((object.spec.?priorityClassName.orValue('') == 'spot-low-priority') ||
            object.metadata.?labels[?'kubecondo.io/spot'].hasValue() ||
            object.metadata.?labels[?'kubecondo.io/pool'].hasValue() ||
            object.metadata.?labels[?'kubecondo.io/affinity'].hasValue() ||
            has(object.spec.nodeName) ||
            object.spec.?tolerations.orValue([]).exists(t, t.?key.orValue('') == '')) &&
          !object.spec.?tolerations.orValue([]).exists(t,
            t.?key.orValue('') in ['kubecondo.io/pool', 'kubecondo.io/closed'] &&
            (object.metadata.?labels[?'kubecondo.io/spot'].hasValue() ||
            !((object.spec.?priorityClassName.orValue('') == 'spot-low-priority')
              ? t.key == 'kubecondo.io/pool'
              : t.?operator.orValue('') in ['', 'Equal'] && t.?value.orValue('').startsWith(request.namespace + '.')))) &&
          !(request.userInfo.username.startsWith('system:node:') ||
            (request.userInfo.username in ['system:serviceaccount:kube-system:daemon-set-controller', 'system:kube-controller-manager'] &&
            object.metadata.?ownerReferences.orValue([]).exists(o, o.kind == 'DaemonSet' && o.?controller.orValue(false))))
  # Owners' other pods. The operator keeps a namespaceSelector here that lists the namespaces with a pool. Until it
  # first runs there is none, so the condition is what spares the system namespaces.
  - name: pod-owner.kubecondo.io
    failurePolicy: Ignore
    admissionReviewVersions: [v1]
    sideEffects: None
    timeoutSeconds: 5
    clientConfig:
      service:
        namespace: "condo-system"
        name: condo
        path: /pod-owner
    reinvocationPolicy: Never
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE]
        resources: [pods]
    matchConditions:
      - name: wanted
        expression: |-
          !request.namespace.startsWith("openshift-") &&
          !(request.namespace in ["kube-system","condo-system"]) &&
          !((object.spec.?priorityClassName.orValue('') == 'spot-low-priority') ||
            object.metadata.?labels[?'kubecondo.io/spot'].hasValue() ||
            object.metadata.?labels[?'kubecondo.io/pool'].hasValue() ||
            object.metadata.?labels[?'kubecondo.io/affinity'].hasValue() ||
            has(object.spec.nodeName) ||
            object.spec.?tolerations.orValue([]).exists(t, t.?key.orValue('') == '')) &&
          !object.spec.?tolerations.orValue([]).exists(t,
            t.?key.orValue('') in ['kubecondo.io/pool', 'kubecondo.io/closed'] &&
            (object.metadata.?labels[?'kubecondo.io/spot'].hasValue() ||
            !((object.spec.?priorityClassName.orValue('') == 'spot-low-priority')
              ? t.key == 'kubecondo.io/pool'
              : t.?operator.orValue('') in ['', 'Equal'] && t.?value.orValue('').startsWith(request.namespace + '.')))) &&
          !(request.userInfo.username.startsWith('system:node:') ||
            (request.userInfo.username in ['system:serviceaccount:kube-system:daemon-set-controller', 'system:kube-controller-manager'] &&
            object.metadata.?ownerReferences.orValue([]).exists(o, o.kind == 'DaemonSet' && o.?controller.orValue(false))))
  # Taints a granted node as it registers, before the scheduler can use it.
  - name: node-join.kubecondo.io
    failurePolicy: Ignore
    admissionReviewVersions: [v1]
    sideEffects: None
    timeoutSeconds: 3
    clientConfig:
      service:
        namespace: "condo-system"
        name: condo
        path: /node-join
    reinvocationPolicy: Never
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE]
        resources: [nodes]

---
# Source: condo/templates/webhooks-validating.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: condo
  labels:
    app.kubernetes.io/name: condo
    app.kubernetes.io/instance: "condo"
    app.kubernetes.io/version: "0.1.0"
    app.kubernetes.io/managed-by: Helm
webhooks:
  # Tolerations can be added to a live pod.
  - name: update-guard.kubecondo.io
    failurePolicy: Fail
    admissionReviewVersions: [v1]
    sideEffects: None
    timeoutSeconds: 5
    clientConfig:
      service:
        namespace: "condo-system"
        name: condo
        path: /update-guard
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [UPDATE]
        resources: [pods]
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: ["kube-system","condo-system"]
    matchConditions:
      - name: wanted
        expression: |-
          !request.namespace.startsWith("openshift-") &&
          object.spec.?tolerations.orValue([]).exists(t,
            t.?key.orValue('') in ['kubecondo.io/pool', 'kubecondo.io/closed'] &&
            !((object.spec.?priorityClassName.orValue('') == 'spot-low-priority')
              ? t.key == 'kubecondo.io/pool'
              : t.?operator.orValue('') in ['', 'Equal'] && t.?value.orValue('').startsWith(request.namespace + '.')) &&
            !(t in oldObject.spec.?tolerations.orValue([]))) &&
          !(request.userInfo.username == 'system:serviceaccount:condo-system:condo')
  # Keyless tolerations are common in infrastructure, so this entry fails open.
  - name: update-keyless.kubecondo.io
    failurePolicy: Ignore
    admissionReviewVersions: [v1]
    sideEffects: None
    timeoutSeconds: 5
    clientConfig:
      service:
        namespace: "condo-system"
        name: condo
        path: /update-keyless
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [UPDATE]
        resources: [pods]
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: ["kube-system","condo-system"]
    matchConditions:
      - name: wanted
        expression: |-
          !request.namespace.startsWith("openshift-") &&
          object.spec.?tolerations.orValue([]).exists(t,
            t.?key.orValue('') == '' && !(t in oldObject.spec.?tolerations.orValue([]))) &&
          !(request.userInfo.username == 'system:serviceaccount:condo-system:condo')
  # A DaemonSet's pods pass unchecked, so this is their pod-guard.
  - name: daemonset-guard.kubecondo.io
    failurePolicy: Fail
    admissionReviewVersions: [v1]
    sideEffects: None
    timeoutSeconds: 5
    clientConfig:
      service:
        namespace: "condo-system"
        name: condo
        path: /daemonset-guard
    rules:
      - apiGroups: [apps]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [daemonsets]
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: ["kube-system","condo-system"]
    matchConditions:
      - name: wanted
        expression: |-
          !request.namespace.startsWith("openshift-") &&
          object.spec.template.spec.?tolerations.orValue([]).exists(t,
            t.?key.orValue('') in ['kubecondo.io/pool', 'kubecondo.io/closed'] &&
            !((object.spec.template.spec.?priorityClassName.orValue('') == 'spot-low-priority')
              ? t.key == 'kubecondo.io/pool'
              : t.?operator.orValue('') in ['', 'Equal'] && t.?value.orValue('').startsWith(request.namespace + '.')) &&
            (request.operation == 'CREATE' ||
            !(t in oldObject.spec.template.spec.?tolerations.orValue([])) ||
            ((oldObject.spec.template.spec.?priorityClassName.orValue('') == 'spot-low-priority')
              ? t.key == 'kubecondo.io/pool'
              : t.?operator.orValue('') in ['', 'Equal'] && t.?value.orValue('').startsWith(request.namespace + '.'))))
  # Shows a template's faults at kubectl apply. What a controller is told about its pods reaches nobody.
  - name: workloads.kubecondo.io
    failurePolicy: Ignore
    admissionReviewVersions: [v1]
    sideEffects: None
    timeoutSeconds: 5
    clientConfig:
      service:
        namespace: "condo-system"
        name: condo
        path: /workloads
    rules:
      - apiGroups: [apps]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [daemonsets, deployments, replicasets, statefulsets]
      - apiGroups: [batch]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [cronjobs, jobs]
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [replicationcontrollers]
      - apiGroups: [apps.openshift.io]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [deploymentconfigs]
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: ["kube-system","condo-system"]
    matchConditions:
      - name: wanted
        expression: |-
          !request.namespace.startsWith("openshift-") &&
          !(request.userInfo.username in [
            'system:serviceaccount:kube-system:deployment-controller',
            'system:serviceaccount:kube-system:cronjob-controller',
            'system:kube-controller-manager']) &&
          (request.operation == 'CREATE' || (request.kind.kind == 'CronJob'
            ? object.spec.jobTemplate.spec.template != oldObject.spec.jobTemplate.spec.template
            : object.spec.?template != oldObject.spec.?template)) &&
          !(request.kind.kind == 'DaemonSet' && object.spec.template.spec.?tolerations.orValue([]).exists(t,
            t.?key.orValue('') in ['kubecondo.io/pool', 'kubecondo.io/closed'] &&
            !((object.spec.template.spec.?priorityClassName.orValue('') == 'spot-low-priority')
              ? t.key == 'kubecondo.io/pool'
              : t.?operator.orValue('') in ['', 'Equal'] && t.?value.orValue('').startsWith(request.namespace + '.')) &&
            (request.operation == 'CREATE' ||
            !(t in oldObject.spec.template.spec.?tolerations.orValue([])) ||
            ((oldObject.spec.template.spec.?priorityClassName.orValue('') == 'spot-low-priority')
              ? t.key == 'kubecondo.io/pool'
              : t.?operator.orValue('') in ['', 'Equal'] && t.?value.orValue('').startsWith(request.namespace + '.')))))
  # What a schema cannot know, such as a grant's limits. The controller clamps a pool that gets past.
  - name: resources.kubecondo.io
    failurePolicy: Ignore
    admissionReviewVersions: [v1]
    sideEffects: None
    timeoutSeconds: 5
    clientConfig:
      service:
        namespace: "condo-system"
        name: condo
        path: /resources
    rules:
      - apiGroups: [kubecondo.io]
        apiVersions: [v1alpha1]
        operations: [CREATE, UPDATE]
        resources: [dedicatednodepools, nodegrants]

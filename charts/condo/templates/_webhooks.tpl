{{/*
The fields that every webhook entry has. Takes a dict: root, name, and optionally timeout, failClosed
and failClosedUnderWarn.

There is no caBundle: the operator patches it in, and a field that the chart never names survives upgrades.
*/}}
{{- define "condo.webhook" -}}
{{- $values := .root.Values -}}
name: {{ .name }}.kubecondo.io
failurePolicy: {{ if ternary .failClosed .failClosedUnderWarn (eq $values.admission.mode "Enforce") }}Fail{{ else }}Ignore{{ end }}
admissionReviewVersions: [v1]
sideEffects: None
timeoutSeconds: {{ .timeout | default 5 }}
clientConfig:
  {{- if $values.webhook.url }}
  url: {{ printf "%s/%s" (trimSuffix "/" $values.webhook.url) .name | quote }}
  {{- else }}
  service:
    namespace: {{ .root.Release.Namespace | quote }}
    name: condo
    path: /{{ .name }}
  {{- end }}
{{- end }}

{{/* Takes the operation. */}}
{{- define "condo.podRules" -}}
rules:
  - apiGroups: [""]
    apiVersions: [v1]
    operations: [{{ . }}]
    resources: [pods]
{{- end }}

{{- define "condo.workloadRules" -}}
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
{{- end }}

{{/* The system namespaces that are named in full, as a list that is valid YAML and valid CEL. */}}
{{- define "condo.systemNames" -}}
{{- $names := list "kube-system" .Release.Namespace -}}
{{- range .Values.systemNamespaces }}
  {{- if not (hasSuffix "*" .) }}{{ $names = append $names . }}{{ end }}
{{- end -}}
{{ $names | uniq | toJson }}
{{- end }}

{{- define "condo.skipSystemNames" -}}
namespaceSelector:
  matchExpressions:
    - key: kubernetes.io/metadata.name
      operator: NotIn
      values: {{ include "condo.systemNames" . }}
{{- end }}

{{/*
An entry's one condition. Takes (list $ term...) and ANDs the terms, after the system namespaces that are given
by prefix, which a selector cannot express. The API server evaluates every condition of an entry, but stops
inside one at the first false term, so callers put the term that is usually false first.
*/}}
{{- define "condo.matchAll" -}}
{{- $terms := list -}}
{{- range (first .).Values.systemNamespaces }}
  {{- if hasSuffix "*" . }}
    {{- $terms = append $terms (printf "!request.namespace.startsWith(%q)" (trimSuffix "*" .)) }}
  {{- end }}
{{- end -}}
matchConditions:
  - name: wanted
    expression: |-
      {{- concat $terms (rest .) | join " &&\n" | nindent 6 }}
{{- end }}

{{/*
The rest are CEL terms. Each can follow a "!" or stand beside "&&" as it is, unless it says otherwise.
*/}}

{{/* These three take the path of a pod spec. */}}
{{- define "condo.cel.tolerations" -}}
{{ . }}.?tolerations.orValue([])
{{- end }}

{{- define "condo.cel.spotClass" -}}
({{ . }}.?priorityClassName.orValue('') in ['spot-low-priority', 'condo-spot-earned'])
{{- end }}

{{/* Only Condo may give these. */}}
{{- define "condo.cel.guardedClass" -}}
({{ . }}.?priorityClassName.orValue('') in ['condo-owner', 'condo-owner-high', 'condo-owner-low', 'condo-spot-earned'])
{{- end }}

{{/* Takes the name of one of our pod labels. */}}
{{- define "condo.cel.hasLabel" -}}
object.metadata.?labels[?'kubecondo.io/{{ . }}'].hasValue()
{{- end }}

{{/* These two are about the toleration t, and cannot follow a "!". */}}
{{- define "condo.cel.ourKey" -}}
t.?key.orValue('') in ['kubecondo.io/pool', 'kubecondo.io/closed']
{{- end }}

{{- define "condo.cel.keyless" -}}
t.?key.orValue('') == ''
{{- end }}

{{/*
The toleration t, which has one of our keys, is allowed whatever pools exist: a spot pod may tolerate any pool,
and another pod the pools of its own namespace. Such pods can be created while the operator is down.
Takes the path of a pod spec.
*/}}
{{- define "condo.cel.plainlyAllowed" -}}
({{ include "condo.cel.spotClass" . }}
    ? t.key == 'kubecondo.io/pool'
    : t.?operator.orValue('') in ['', 'Equal'] && t.?value.orValue('').startsWith(request.namespace + '.'))
{{- end }}

{{/* A new pod has a toleration that needs checking. With the spot label its class is not settled, so all of ours do. */}}
{{- define "condo.cel.podNeedsCheck" -}}
{{ include "condo.cel.tolerations" "object.spec" }}.exists(t,
  {{ include "condo.cel.ourKey" . }} &&
  ({{ include "condo.cel.hasLabel" "spot" }} ||
  !{{ include "condo.cel.plainlyAllowed" "object.spec" }}))
{{- end }}

{{/* A new pod concerns Condo even in a namespace that has no pool. */}}
{{- define "condo.cel.podAsks" -}}
({{ include "condo.cel.spotClass" "object.spec" }} ||
  {{ include "condo.cel.hasLabel" "spot" }} ||
  {{ include "condo.cel.hasLabel" "pool" }} ||
  {{ include "condo.cel.hasLabel" "affinity" }} ||
  {{ include "condo.cel.hasLabel" "priority" }} ||
  has(object.spec.nodeName) ||
  {{ include "condo.cel.tolerations" "object.spec" }}.exists(t, {{ include "condo.cel.keyless" . }}))
{{- end }}

{{/*
A new pod is a kubelet's mirror pod, or comes from a DaemonSet, which was judged when it was written.
Anybody can write an owner reference, so the sender counts too.
*/}}
{{- define "condo.cel.podExempt" -}}
(request.userInfo.username.startsWith('system:node:') ||
  ({{ include "condo.cel.byDaemonSetController" . }} &&
  object.metadata.?ownerReferences.orValue([]).exists(o, o.kind == 'DaemonSet' && o.?controller.orValue(false))))
{{- end }}

{{- define "condo.cel.byDaemonSetController" -}}
(request.userInfo.username in ['system:serviceaccount:kube-system:daemon-set-controller', 'system:kube-controller-manager'])
{{- end }}

{{/* The operator adds tolerations to live pods, and must not wait on itself to do so. */}}
{{- define "condo.cel.byOperator" -}}
(request.userInfo.username == 'system:serviceaccount:{{ .Release.Namespace }}:condo')
{{- end }}

{{/* The toleration t was there before this update. Takes the path of the old pod spec. */}}
{{- define "condo.cel.wasThere" -}}
(t in {{ include "condo.cel.tolerations" . }})
{{- end }}

{{/* Comparing two long lists takes too long, so with over 100 tolerations any change needs checking. */}}
{{- define "condo.cel.updateNeedsCheck" -}}
(size({{ include "condo.cel.tolerations" "object.spec" }}) > 100
  ? object.spec.tolerations != {{ include "condo.cel.tolerations" "oldObject.spec" }}
  : {{ include "condo.cel.tolerations" "object.spec" }}.exists(t,
  {{ include "condo.cel.ourKey" . }} &&
  !{{ include "condo.cel.plainlyAllowed" "object.spec" }} &&
  !{{ include "condo.cel.wasThere" "oldObject.spec" }}))
{{- end }}

{{- define "condo.cel.updateAddsKeyless" -}}
(size({{ include "condo.cel.tolerations" "object.spec" }}) <= 100 &&
  {{ include "condo.cel.tolerations" "object.spec" }}.exists(t,
  {{ include "condo.cel.keyless" . }} && !{{ include "condo.cel.wasThere" "oldObject.spec" }}))
{{- end }}

{{/*
A DaemonSet has a toleration that needs checking and has not had it. Its pods are never mutated, so the spot label
does not count. A template's class can change, unlike a pod's: a toleration that only the old class allowed is new.
*/}}
{{- define "condo.cel.daemonSetNeedsCheck" -}}
{{ include "condo.cel.tolerations" "object.spec.template.spec" }}.exists(t,
  {{ include "condo.cel.ourKey" . }} &&
  !{{ include "condo.cel.plainlyAllowed" "object.spec.template.spec" }} &&
  (request.operation == 'CREATE' ||
  !{{ include "condo.cel.wasThere" "oldObject.spec.template.spec" }} ||
  {{ include "condo.cel.plainlyAllowed" "oldObject.spec.template.spec" }}))
{{- end }}

{{/* These controllers copy a template that was judged on the Deployment or CronJob. */}}
{{- define "condo.cel.byWorkloadController" -}}
(request.userInfo.username in [
  'system:serviceaccount:kube-system:deployment-controller',
  'system:serviceaccount:kube-system:cronjob-controller',
  'system:kube-controller-manager'])
{{- end }}

{{/* kubectl label on a workload does not reach its pods, and its author should hear of that. */}}
{{- define "condo.cel.gainsSpotLabel" -}}
(request.operation == 'UPDATE' && {{ include "condo.cel.hasLabel" "spot" }} &&
  !oldObject.metadata.?labels[?'kubecondo.io/spot'].hasValue())
{{- end }}

{{/* So that scaling, suspending and removing finalizers are never refused. */}}
{{- define "condo.cel.templateIsNew" -}}
(request.operation == 'CREATE' || (request.kind.kind == 'CronJob'
  ? object.spec.jobTemplate.spec.template != oldObject.spec.jobTemplate.spec.template
  : object.spec.?template != oldObject.spec.?template))
{{- end }}

{{/*
Whether a pod spec, whose path it takes, is past a limit on its size. The API server takes more than linear time to
evaluate a condition over a list, so this comes before any term that does.
*/}}
{{- define "condo.cel.oversized" -}}
(has({{ . }}.tolerations) && size({{ . }}.tolerations) > 1000 ||
  has({{ . }}.affinity) &&
  size({{ . }}.affinity.?nodeAffinity.?requiredDuringSchedulingIgnoredDuringExecution.?nodeSelectorTerms.orValue([])) +
  size({{ . }}.affinity.?nodeAffinity.?preferredDuringSchedulingIgnoredDuringExecution.orValue([])) > 1000)
{{- end }}

{{- define "condo.sizeLimits" -}}
a pod may have at most 1,000 tolerations and 1,000 node affinity terms; remove some
{{- end }}

{{/*
A pod of a DaemonSet is a guest, or names another namespace's pool. It was welcome when the DaemonSet was written, and may not be now.
*/}}
{{- define "condo.cel.daemonSetPodOfVisitor" -}}
({{ include "condo.cel.byDaemonSetController" . }} &&
  ({{ include "condo.cel.spotClass" "object.spec" }} || {{ include "condo.cel.tolerations" "object.spec" }}.exists(t,
  t.?key.orValue('') == 'kubecondo.io/pool' && has(t.value) && !t.value.startsWith(request.namespace + '.'))) &&
  {{ include "condo.cel.podExempt" . }})
{{- end }}

{{/* AKS otherwise adds terms to every entry's namespaceSelector, which makes helm upgrade conflict. */}}
{{- define "condo.webhookAnnotations" -}}
annotations:
  admissions.enforcer/disabled: "true"
{{- end }}

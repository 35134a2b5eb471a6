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
The rest are CEL terms. Each can follow a "!" or stand beside "&&" as it is, unless it says otherwise. Every regular pod
goes through some of them, so each begins with a test that is cheap and usually false.
*/}}

{{/* Who sent the request. */}}

{{- define "condo.cel.byAdmin" -}}
authorizer.group('').resource('nodes').check('patch').allowed()
{{- end }}

{{- define "condo.cel.byController" -}}
(request.userInfo.username.startsWith('system:serviceaccount:kube-system:') || request.userInfo.username == 'system:kube-controller-manager')
{{- end }}

{{- define "condo.cel.byDaemonSetController" -}}
(request.userInfo.username in ['system:serviceaccount:kube-system:daemon-set-controller', 'system:kube-controller-manager'])
{{- end }}

{{/* Only service accounts and the parts of Kubernetes have names that begin so. */}}
{{- define "condo.cel.byPerson" -}}
(!request.userInfo.username.startsWith('system:'))
{{- end }}

{{/* The operator adds tolerations to live pods, and must not wait on itself to do so. */}}
{{- define "condo.cel.byOperator" -}}
(request.userInfo.username == 'system:serviceaccount:{{ .Release.Namespace }}:condo')
{{- end }}

{{/* About the toleration t. These cannot follow a "!". */}}

{{- define "condo.cel.ourKey" -}}
t.?key.orValue('') in ['kubecondo.io/pool', 'kubecondo.io/closed']
{{- end }}

{{- define "condo.cel.keyless" -}}
t.?key.orValue('') == '' && t.?effect.orValue('') in ['', 'NoSchedule']
{{- end }}

{{/* About a pod spec, whose path each takes. */}}

{{- define "condo.cel.tolerations" -}}
{{ . }}.?tolerations.orValue([])
{{- end }}

{{- define "condo.cel.spotClass" -}}
(has({{ . }}.priorityClassName) && {{ . }}.priorityClassName in ['spot-low-priority', 'condo-spot-earned'])
{{- end }}

{{- define "condo.cel.hasQueueGate" -}}
(has({{ . }}.schedulingGates) && {{ . }}.schedulingGates.exists(g, g.name == 'kubecondo.io/queue'))
{{- end }}

{{/* Only Condo may give these. */}}
{{- define "condo.cel.guardedClass" -}}
(has({{ . }}.priorityClassName) && {{ . }}.priorityClassName in ['condo-owner', 'condo-owner-high', 'condo-owner-low', 'condo-spot-earned'])
{{- end }}

{{/*
The toleration t has one of our keys, and needs checking. One of the namespace's own pools is allowed whatever pools
exist, unless the pod has a class, which may be above the pool's limit. This cannot follow a "!".
*/}}
{{- define "condo.cel.reachesPool" -}}
{{ include "condo.cel.ourKey" . }} &&
  (has({{ . }}.priorityClassName) || !(t.?operator.orValue('') in ['', 'Equal']) || !t.?value.orValue('').startsWith(request.namespace + '.'))
{{- end }}

{{/* It would get past a taint without naming it. */}}
{{- define "condo.cel.bypassesTaints" -}}
(has({{ . }}.nodeName) || {{ include "condo.cel.tolerations" . }}.exists(t, {{ include "condo.cel.keyless" . }}))
{{- end }}

{{/* It could keep pods of other namespaces off nodes that it is not on. */}}
{{- define "condo.cel.repelsOthers" -}}
(has({{ . }}.affinity) && {{ . }}.affinity.?podAntiAffinity.?requiredDuringSchedulingIgnoredDuringExecution.orValue([]).exists(r,
  r.?topologyKey.orValue('') != 'kubernetes.io/hostname' &&
  (has(r.namespaceSelector) || r.?namespaces.orValue([]).exists(n, n != request.namespace))))
{{- end }}

{{/* A cluster may need it to start, as it does the helpers of a network plugin. */}}
{{- define "condo.cel.startsCluster" -}}
({{ . }}.?hostNetwork.orValue(false) || {{ . }}.?priorityClassName.orValue('').startsWith('system-'))
{{- end }}

{{/* About a new pod. */}}

{{- define "condo.cel.hasOurMark" -}}
({{ include "condo.cel.hasQueueGate" "object.spec" }} || has(object.metadata.labels) && (
  {{- range $index, $name := list "spot" "pool" "affinity" "priority" "gang" "gang-size" }}
    {{- if $index }} ||{{ end }}
  'kubecondo.io/{{ $name }}' in object.metadata.labels
  {{- end }}))
{{- end }}

{{/*
It is a kubelet's mirror pod, or comes from a DaemonSet, which was judged when it was written.
Anybody can write an owner reference, so the sender counts too.
*/}}
{{- define "condo.cel.podExempt" -}}
(request.userInfo.username.startsWith('system:node:') ||
  ({{ include "condo.cel.byDaemonSetController" . }} &&
  object.metadata.?ownerReferences.orValue([]).exists(o, o.kind == 'DaemonSet' && o.?controller.orValue(false))))
{{- end }}

{{/* It has something that could concern Condo. */}}
{{- define "condo.cel.podStandsOut" -}}
({{ include "condo.cel.hasOurMark" . }} ||
  has(object.spec.nodeName) ||
  {{ include "condo.cel.repelsOthers" "object.spec" }} ||
  {{ include "condo.cel.tolerations" "object.spec" }}.exists(t, t.?key.orValue('') in ['', 'kubecondo.io/pool', 'kubecondo.io/closed']))
{{- end }}

{{/* It concerns Condo even in a namespace that has no pool. */}}
{{- define "condo.cel.podAsks" -}}
({{ include "condo.cel.spotClass" "object.spec" }} ||
  {{ include "condo.cel.podStandsOut" . }} && !{{ include "condo.cel.podExempt" . }} &&
  ({{ include "condo.cel.hasOurMark" . }} ||
  {{ include "condo.cel.tolerations" "object.spec" }}.exists(t, {{ include "condo.cel.reachesPool" "object.spec" }}) ||
  {{ include "condo.cel.repelsOthers" "object.spec" }} ||
  {{ include "condo.cel.bypassesTaints" "object.spec" }}))
{{- end }}

{{/*
Of those, it must not get in unchecked. An admin's pod may, and so may one that the cluster could need to start, if a
controller of Kubernetes makes it: only an admin can write such a template.
*/}}
{{- define "condo.cel.podMustWait" -}}
({{ include "condo.cel.spotClass" "object.spec" }} ||
  {{ include "condo.cel.podStandsOut" . }} && !{{ include "condo.cel.podExempt" . }} &&
  ({{ include "condo.cel.hasOurMark" . }} ||
  {{ include "condo.cel.tolerations" "object.spec" }}.exists(t, {{ include "condo.cel.reachesPool" "object.spec" }}) ||
  ({{ include "condo.cel.repelsOthers" "object.spec" }} ||
  {{ include "condo.cel.bypassesTaints" "object.spec" }} &&
  !(!has(object.spec.nodeName) && {{ include "condo.cel.byController" . }} && {{ include "condo.cel.startsCluster" "object.spec" }})) &&
  !{{ include "condo.cel.byAdmin" . }}))
{{- end }}

{{/* A pod's update adds a toleration that needs checking. Comparing two long lists takes too long, so with over 100 any does. */}}
{{- define "condo.cel.updateNeedsCheck" -}}
(size({{ include "condo.cel.tolerations" "object.spec" }}) > 100
  ? object.spec.tolerations != {{ include "condo.cel.tolerations" "oldObject.spec" }}
  : {{ include "condo.cel.tolerations" "object.spec" }}.exists(t,
  (t.?key.orValue('') == '' || {{ include "condo.cel.reachesPool" "object.spec" }}) &&
  !(t in {{ include "condo.cel.tolerations" "oldObject.spec" }})))
{{- end }}

{{/* About a workload. */}}

{{/*
Its pods could get onto a granted node with no check of their own: those of a DaemonSet always, and in an outage those
that the cluster could need to start. The list of one is how a condition names a value.
*/}}
{{- define "condo.cel.templateMustWait" -}}
([(has(object.spec.jobTemplate) ? object.spec.jobTemplate.spec : object.spec).?template.?spec.orValue({})].exists(s,
  request.kind.kind == 'DaemonSet'
  ? {{ include "condo.cel.bypassesTaints" "s" }} ||
  {{ include "condo.cel.repelsOthers" "s" }} ||
  {{ include "condo.cel.tolerations" "s" }}.exists(t, {{ include "condo.cel.reachesPool" "s" }})
  : !has(s.nodeName) && {{ include "condo.cel.startsCluster" "s" }} && {{ include "condo.cel.bypassesTaints" "s" }}) &&
  !{{ include "condo.cel.byAdmin" . }})
{{- end }}

{{- define "condo.cel.isNewJob" -}}
(request.kind.kind == 'Job' && request.operation == 'CREATE')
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
(request.operation == 'UPDATE' && object.metadata.?labels[?'kubecondo.io/spot'].hasValue() &&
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

{{/* A DaemonSet's pod names another namespace's pool. It was welcome when the DaemonSet was written, and may not be now. */}}
{{- define "condo.cel.daemonSetPodOfVisitor" -}}
({{ include "condo.cel.byDaemonSetController" . }} && {{ include "condo.cel.tolerations" "object.spec" }}.exists(t,
  t.?key.orValue('') == 'kubecondo.io/pool' && has(t.value) && !t.value.startsWith(request.namespace + '.')) &&
  {{ include "condo.cel.podExempt" . }})
{{- end }}

{{/* AKS otherwise adds terms to every entry's namespaceSelector, which makes helm upgrade conflict. */}}
{{- define "condo.webhookAnnotations" -}}
annotations:
  admissions.enforcer/disabled: "true"
{{- end }}

{{- $notOperator := print "!" (include "condo.cel.byOperator" .) }}
{{- $notCopied := print "!" (include "condo.cel.byWorkloadController" .) }}
{{- $notController := print "!" (include "condo.cel.byController" .) }}
{{- $isNew := include "condo.cel.templateIsNew" . }}
{{- $mustWait := include "condo.cel.templateMustWait" . -}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: condo
  labels:
    {{- include "condo.labels" . | nindent 4 }}
  {{- include "condo.webhookAnnotations" . | nindent 2 }}
webhooks:
  # Tolerations can be added to a live pod.
  - {{ include "condo.webhook" (dict "root" . "name" "update-guard" "failClosed" true) | nindent 4 | trim }}
    {{- include "condo.podRules" "UPDATE" | nindent 4 }}
    {{- include "condo.skipSystemNames" . | nindent 4 }}
    {{- include "condo.matchAll" (list . (include "condo.cel.updateNeedsCheck" .) $notOperator) | nindent 4 }}
  # The scheduler cannot preempt a guest that has been padded to the store's limit.
  - {{ include "condo.webhook" (dict "root" . "name" "update-size") | nindent 4 | trim }}
    {{- include "condo.podRules" "UPDATE" | nindent 4 }}
    {{- include "condo.skipSystemNames" . | nindent 4 }}
    {{- include "condo.matchAll" (list . (include "condo.cel.spotClass" "object.spec") $notController $notOperator) | nindent 4 }}
  # The pod-guard of the pods that can pass unchecked.
  - {{ include "condo.webhook" (dict "root" . "name" "workload-guard" "failClosed" true) | nindent 4 | trim }}
    rules:
      {{- include "condo.workloadRules" . | nindent 6 }}
    {{- include "condo.skipSystemNames" . | nindent 4 }}
    {{- include "condo.matchAll" (list . $notCopied $isNew $mustWait) | nindent 4 }}
  # Shows a template's faults at kubectl apply. What a controller is told about its pods reaches nobody.
  - {{ include "condo.webhook" (dict "root" . "name" "workloads") | nindent 4 | trim }}
    rules:
      {{- include "condo.workloadRules" . | nindent 6 }}
    {{- include "condo.skipSystemNames" . | nindent 4 }}
    {{- $wanted := printf "(%s\n? !%s\n: %s)" $isNew $mustWait (include "condo.cel.gainsSpotLabel" .) }}
    {{- include "condo.matchAll" (list . $notCopied (print "!" (include "condo.cel.isNewJob" .)) $wanted) | nindent 4 }}
  # What a schema cannot know, such as a grant's limits. The controller clamps a pool that gets past.
  - {{ include "condo.webhook" (dict "root" . "name" "resources") | nindent 4 | trim }}
    rules:
      - apiGroups: [kubecondo.io]
        apiVersions: [v1alpha1]
        operations: [CREATE, UPDATE]
        resources: [dedicatednodepools, nodegrants]
  # Claims count towards their namespace's limit on memory. Those that Kubernetes makes for a pod make no call.
  - {{ include "condo.webhook" (dict "root" . "name" "claims") | nindent 4 | trim }}
    rules:
      - apiGroups: [resource.k8s.io]
        apiVersions: [v1]
        operations: [CREATE]
        resources: [resourceclaims, resourceclaimtemplates]
    {{- include "condo.skipSystemNames" . | nindent 4 }}
    {{- include "condo.matchAll" (list . $notController "request.userInfo.username != 'system:kube-scheduler'") | nindent 4 }}

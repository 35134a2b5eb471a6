{{- $notOperator := print "!" (include "condo.cel.byOperator" .) }}
{{- $daemonSetNeedsCheck := include "condo.cel.daemonSetNeedsCheck" . -}}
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
  # Keyless tolerations are common in infrastructure, so this entry fails open.
  - {{ include "condo.webhook" (dict "root" . "name" "update-keyless") | nindent 4 | trim }}
    {{- include "condo.podRules" "UPDATE" | nindent 4 }}
    {{- include "condo.skipSystemNames" . | nindent 4 }}
    {{- include "condo.matchAll" (list . (include "condo.cel.updateAddsKeyless" .) $notOperator) | nindent 4 }}
  # A DaemonSet's pods pass unchecked, so this is their pod-guard.
  - {{ include "condo.webhook" (dict "root" . "name" "daemonset-guard" "failClosed" true) | nindent 4 | trim }}
    rules:
      - apiGroups: [apps]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [daemonsets]
    {{- include "condo.skipSystemNames" . | nindent 4 }}
    {{- include "condo.matchAll" (list . $daemonSetNeedsCheck) | nindent 4 }}
  # Shows a template's faults at kubectl apply. What a controller is told about its pods reaches nobody.
  - {{ include "condo.webhook" (dict "root" . "name" "workloads") | nindent 4 | trim }}
    rules:
      {{- include "condo.workloadRules" . | nindent 6 }}
    {{- include "condo.skipSystemNames" . | nindent 4 }}
    {{- $notController := print "!" (include "condo.cel.byWorkloadController" .) }}
    {{- $isNews := printf "(%s ||\n%s)" (include "condo.cel.templateIsNew" .) (include "condo.cel.gainsSpotLabel" .) }}
    {{- $notGuarded := printf "!(request.kind.kind == 'DaemonSet' && %s)" $daemonSetNeedsCheck }}
    {{- include "condo.matchAll" (list . $notController $isNews $notGuarded) | nindent 4 }}
  # What a schema cannot know, such as a grant's limits. The controller clamps a pool that gets past.
  - {{ include "condo.webhook" (dict "root" . "name" "resources") | nindent 4 | trim }}
    rules:
      - apiGroups: [kubecondo.io]
        apiVersions: [v1alpha1]
        operations: [CREATE, UPDATE]
        resources: [dedicatednodepools, nodegrants]

{{- $mustWait := include "condo.cel.podMustWait" . }}
{{- $guardedClass := include "condo.cel.guardedClass" "object.spec" }}
{{- $asks := include "condo.cel.podAsks" . }}
{{- $oversized := include "condo.cel.oversized" "object.spec" }}
{{- $enforces := eq .Values.admission.mode "Enforce" }}
{{- /* Warn does not open Condo's own classes. The first entry then guards only those, and the second takes its other pods. */}}
{{- $guardsOnlyClasses := and (not $enforces) .Values.ownerClasses.enabled }}
{{- /* Under Enforce an oversized pod gets no further than the first entry. */}}
{{- $small := ternary "" (printf "!%s &&\n" $oversized) $enforces }}
{{- $notExempt := print "!" (include "condo.cel.podExempt" .) -}}
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: condo
  labels:
    {{- include "condo.labels" . | nindent 4 }}
  {{- include "condo.webhookAnnotations" . | nindent 2 }}
# The three pod entries exclude each other, so a pod costs one call at most. Their order matters, because an entry's
# condition sees the patches of those before it.
webhooks:
  # Pods that ask something of Condo, or could reach somebody else's nodes: the only new pods that wait for the operator.
  - {{ include "condo.webhook" (dict "root" . "name" "pod-guard" "failClosed" true "failClosedUnderWarn" $guardsOnlyClasses) | nindent 4 | trim }}
    reinvocationPolicy: Never
    {{- include "condo.podRules" "CREATE" | nindent 4 }}
    {{- include "condo.skipSystemNames" . | nindent 4 }}
    {{- /*
    A condition that fails refuses the pod with no call, so the limit is named even in an outage. Looking up a key
    that is not there is how CEL fails with a message.
    */}}
    {{- $ifOversized := printf "%s &&\n{'': true}['%s']" $notExempt (include "condo.sizeLimits" .) }}
    {{- $ifOversized = printf "(%s) ||\n%s" (ternary $ifOversized $notExempt $enforces) $guardedClass }}
    {{- $wanted := printf "(%s\n? %s\n: %s ||\n%s)" $oversized $ifOversized $guardedClass $mustWait }}
    {{- include "condo.matchAll" (list . (ternary $guardedClass $wanted $guardsOnlyClasses)) | nindent 4 }}
  # Pods that would get past a taint without naming it, and that the cluster may need to start.
  - {{ include "condo.webhook" (dict "root" . "name" "pod-asks") | nindent 4 | trim }}
    reinvocationPolicy: Never
    {{- include "condo.podRules" "CREATE" | nindent 4 }}
    {{- include "condo.skipSystemNames" . | nindent 4 }}
    {{- $visitor := include "condo.cel.daemonSetPodOfVisitor" . }}
    {{- $roams := printf "(%s ||\n%s)" (include "condo.cel.bypassesTaints" "object.spec") (include "condo.cel.repelsOthers" "object.spec") }}
    {{- $wanted = printf "%s(%s &&\n%s ||\n%s) &&\n!%s" $small $roams $notExempt $visitor $mustWait }}
    {{- if $guardsOnlyClasses }}
      {{- $wanted = printf "(%s\n? %s\n: %s ||\n%s)" $oversized $notExempt $asks $visitor }}
    {{- end }}
    {{- include "condo.matchAll" (list . $wanted (print "!" $guardedClass)) | nindent 4 }}
  # Owners' other pods. The operator keeps a namespaceSelector here that lists the groups' namespaces, and any that is
  # near its limit on memory. Until it first runs there is none, so the condition is what spares the system namespaces.
  {{- $notSystem := printf "!(request.namespace in %s)" (include "condo.systemNames" .) }}
  - {{ include "condo.webhook" (dict "root" . "name" "pod-owner") | nindent 4 | trim }}
    reinvocationPolicy: Never
    {{- include "condo.podRules" "CREATE" | nindent 4 }}
    {{- include "condo.matchAll" (list . (print "!" $guardedClass) $notSystem (print $small "!" $asks) $notExempt) | nindent 4 }}
  # Does for a new Job what the entry workloads does. It also names the user of its pods, and has them requeued.
  - {{ include "condo.webhook" (dict "root" . "name" "jobs") | nindent 4 | trim }}
    reinvocationPolicy: Never
    rules:
      - apiGroups: [batch]
        apiVersions: [v1]
        operations: [CREATE]
        resources: [jobs]
    {{- include "condo.skipSystemNames" . | nindent 4 }}
    {{- include "condo.matchAll" (list . "true") | nindent 4 }}
  # Taints a granted node as it registers, before the scheduler can use it.
  - {{ include "condo.webhook" (dict "root" . "name" "node-join" "timeout" 3) | nindent 4 | trim }}
    reinvocationPolicy: Never
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE]
        resources: [nodes]

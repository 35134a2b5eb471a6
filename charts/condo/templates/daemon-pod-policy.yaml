# Anybody can write an owner reference, or have a DaemonSet adopt a pod. So Condo knows the pods that a DaemonSet really
# made by its controller's label, together with the term that ties a pod to one node. Nobody else may give a pod both.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: condo-daemon-pods
  labels:
    {{- include "condo.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [pods]
    objectSelector:
      matchExpressions:
        - {key: pod-template-generation, operator: Exists}
    {{- include "condo.skipSystemNames" . | nindent 4 }}
  {{- include "condo.matchAll" (list . (print "!" (include "condo.cel.byDaemonSetController" .))) | nindent 2 }}
  variables:
    - name: marked
      expression: |-
        [object, oldObject].map(pod, pod != null && dyn(pod).metadata.?labels[?'pod-template-generation'].hasValue() &&
        dyn(pod).spec.?affinity.?nodeAffinity.?requiredDuringSchedulingIgnoredDuringExecution.?nodeSelectorTerms.orValue([]).exists(term, has(term.matchFields)))
  validations:
    - expression: "!variables.marked[0] || variables.marked[1] || {{ include "condo.cel.byAdmin" . }}"
      message: this pod would pass for one that a DaemonSet made; remove the label pod-template-generation
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: condo-daemon-pods
  labels:
    {{- include "condo.labels" . | nindent 4 }}
spec:
  policyName: condo-daemon-pods
  validationActions: [{{ eq .Values.admission.mode "Enforce" | ternary "Deny" "Warn" }}]

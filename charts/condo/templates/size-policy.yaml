# The API server applies the limits on a template's size itself, so they hold in an outage.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: condo-size
  labels:
    {{- include "condo.labels" . | nindent 4 }}
spec:
  failurePolicy: Ignore
  matchConstraints:
    resourceRules:
      {{- include "condo.workloadRules" . | nindent 6 }}
    {{- include "condo.skipSystemNames" . | nindent 4 }}
  {{- include "condo.matchAll" (list . (include "condo.cel.templateIsNew" .)) | nindent 2 }}
  variables:
    - name: pod
      expression: "request.kind.kind == 'CronJob' ? dyn(object).spec.jobTemplate.spec.template.spec : dyn(object).spec.template.spec"
  validations:
    - expression: |-
        {{- print "!" (include "condo.cel.oversized" "variables.pod") | nindent 8 }}
      message: {{ include "condo.sizeLimits" . }}
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: condo-size
  labels:
    {{- include "condo.labels" . | nindent 4 }}
spec:
  policyName: condo-size
  validationActions: [{{ eq .Values.admission.mode "Enforce" | ternary "Deny" "Warn" }}]

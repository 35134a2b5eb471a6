# A pod's QoS class is known only after every webhook has changed it. So Condo labels the pods of a pool that has
# qos: Require, and the API server judges them here.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: condo-qos
  labels:
    {{- include "condo.labels" . | nindent 4 }}
spec:
  failurePolicy: Ignore
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE]
        resources: [pods]
    objectSelector:
      matchExpressions:
        - {key: kubecondo.io/guaranteed-for, operator: Exists}
    {{- include "condo.skipSystemNames" . | nindent 4 }}
  variables:
    - name: spec
      expression: dyn(object).spec
    - name: unpinned
      expression: |-
        (variables.spec.containers + variables.spec.?initContainers.orValue([])).filter(c, !['cpu', 'memory'].all(r,
        c.?resources.?limits[?r].hasValue() && c.?resources.?limits[?r] == c.?resources.?requests[?r]))
  validations:
    - expression: object.status.qosClass == 'Guaranteed'
      messageExpression: |-
        'pool ' + object.metadata.labels['kubecondo.io/guaranteed-for'] + ' requires the Guaranteed QoS class; give ' +
        (has(variables.spec.resources) || size(variables.unpinned) == 0
        ? "the pod's spec.resources" : 'container ' + variables.unpinned[0].name) +
        ' a memory limit and a cpu limit, and requests equal to them'
      message: the pod's pool requires the Guaranteed QoS class; give it memory and cpu limits, and requests equal to them
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: condo-qos
  labels:
    {{- include "condo.labels" . | nindent 4 }}
spec:
  policyName: condo-qos
  validationActions: [{{ eq .Values.admission.mode "Enforce" | ternary "Deny" "Warn" }}]

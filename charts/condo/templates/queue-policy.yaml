# The API server guards the queue itself, so that it holds in an outage. Warn does not lift this: a pod with an owner
# class that lost its gate would get past its quota.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: condo-queue
  labels:
    {{- include "condo.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [UPDATE]
        resources: [pods]
    {{- include "condo.skipSystemNames" . | nindent 4 }}
  {{- include "condo.matchAll" (list . (print "!" (include "condo.cel.byOperator" .))) | nindent 2 }}
  variables:
    - name: wasQueued
      expression: {{ include "condo.cel.hasQueueGate" "oldObject.spec" | quote }}
    - name: byAdmin
      expression: {{ include "condo.cel.byAdmin" . | quote }}
  validations:
    - expression: {{ printf "!variables.wasQueued || %s || variables.byAdmin" (include "condo.cel.hasQueueGate" "object.spec") | quote }}
      message: "Condo removes the scheduling gate kubecondo.io/queue when it is the pod's turn; see: kubectl condo queue"
      reason: Forbidden
    - expression: |-
        (variables.wasQueued || oldObject.metadata.?annotations[?'kubecondo.io/queued-as'].hasValue()
        ? ['kubecondo.io/user', 'kubecondo.io/queued-as'] : ['kubecondo.io/queued-as']).all(key,
        object.metadata.?annotations[?key].orValue('') == oldObject.metadata.?annotations[?key].orValue('')) || variables.byAdmin
      message: the annotations kubecondo.io/user and kubecondo.io/queued-as are for Condo to write; leave them as they are
      reason: Forbidden
    - expression: |-
        variables.wasQueued || ['kubecondo.io/gang', 'kubecondo.io/gang-size'].all(key,
        object.metadata.?labels[?key].orValue('') == oldObject.metadata.?labels[?key].orValue('')) || variables.byAdmin
      message: a pod's gang can change only while the pod waits in the queue; make a new pod with these labels
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: condo-queue
  labels:
    {{- include "condo.labels" . | nindent 4 }}
spec:
  policyName: condo-queue
  validationActions: [Deny]
---
# A controller passes on whatever user its template names, so a person may name only themselves there.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: condo-users
  labels:
    {{- include "condo.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      {{- include "condo.workloadRules" . | nindent 6 }}
    {{- include "condo.skipSystemNames" . | nindent 4 }}
  {{- include "condo.matchAll" (list . (include "condo.cel.byPerson" .)) | nindent 2 }}
  variables:
    - name: named
      expression: |-
        [object, oldObject].map(one, one == null ? '' :
        (request.kind.kind == 'CronJob' ? dyn(one).spec.jobTemplate.spec : dyn(one).spec).?template.?metadata.?annotations[?'kubecondo.io/user'].orValue(''))
  validations:
    - expression: variables.named[0] in ['', request.userInfo.username, variables.named[1]]
      message: the template's annotation kubecondo.io/user names somebody else; remove it, or write the name that kubectl auth whoami shows
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: condo-users
  labels:
    {{- include "condo.labels" . | nindent 4 }}
spec:
  policyName: condo-users
  validationActions: [{{ eq .Values.admission.mode "Enforce" | ternary "Deny" "Warn" }}]

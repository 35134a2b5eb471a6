# Run with: kubectl condo test config/policy-tests
apiVersion: kubecondo.io/v1alpha1
kind: AdmissionTest
metadata: {name: core}
files: [cluster.yaml, manifests.yaml]
cases:
  - name: the label makes a spot pod
    manifest: Pod/guest/spot-by-label
    class: spot
    adds:
      priorityClassName: spot-low-priority
      tolerations: [{key: kubecondo.io/pool, operator: Exists}]
  - name: so does the class, even in an owner's namespace
    manifest: Pod/lab-a/spot-by-class
    class: spot
    adds:
      tolerations: [{key: kubecondo.io/pool, operator: Exists}]
  - name: an owner is steered to its pool
    manifest: Pod/lab-a/owner
    class: owner
    adds:
      tolerations: [{key: kubecondo.io/pool, operator: Equal, value: lab-a.gpus}]
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchExpressions: [{key: node-restriction.kubernetes.io/condo-pool, values: [lab-a.gpus]}]
  - name: a regular pod is left alone
    manifest: Pod/guest/regular
    class: regular
    unchanged: true
    warnings: []
  - name: a guest may not tolerate a pool
    manifest: Pod/guest/thief
    refused: reaches pool lab-a.gpus
  - name: an owner may not tolerate another pool
    manifest: Pod/lab-a/neighbour
    refused: reaches pool lab-b.gpus
  - name: an owner may not tolerate every pool
    manifest: Pod/lab-a/greedy
    refused: reaches every pool
  - name: a spot pod may
    manifest: Pod/guest/explicit-spot
    class: spot
    unchanged: true
  - name: an owner may write its own toleration
    manifest: Pod/lab-a/explicit-owner
    class: owner
  - name: a toleration without a key is fenced
    manifest: Pod/guest/tolerates-all
    warnings: [fenced]
  - name: a template may not name a granted node
    manifest: Deployment/guest/pinned
    refused: nodeName a
  - name: a pool has to keep to its grant's limits
    manifest: DedicatedNodePool/lab-a/open-house
    refused: does not allow PreferNoSchedule

# The grants and pools that the manifests are judged against.
apiVersion: kubecondo.io/v1alpha1
kind: NodeGrant
metadata: {name: lab-a}
spec: {nodeNames: [a], namespaces: [lab-a]}
---
apiVersion: kubecondo.io/v1alpha1
kind: NodeGrant
metadata: {name: lab-b}
spec: {nodeNames: [b], namespaces: [lab-b]}
---
apiVersion: kubecondo.io/v1alpha1
kind: DedicatedNodePool
metadata: {name: gpus, namespace: lab-a}
spec:
  effect: NoSchedule
---
apiVersion: kubecondo.io/v1alpha1
kind: DedicatedNodePool
metadata: {name: gpus, namespace: lab-b}
spec: {}

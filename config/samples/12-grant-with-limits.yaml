# Grants nodes by label, and bounds what a pool may do with them. 21-pool-full.yaml claims them.
apiVersion: kubecondo.io/v1alpha1
kind: NodeGrant
metadata:
  name: chemistry
spec:
  nodeSelector:
    matchLabels:
      node-restriction.kubernetes.io/owner: chemistry
  namespaces: [chemistry]
  limits:
    effects: [NoSchedule, NoExecute]
    minTolerationSeconds: 60
    keys: [example.org/*]
    maxPriority: high

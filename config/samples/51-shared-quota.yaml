# A group's quota on the shared nodes. Its pods on its own machines, and its spot pods, do not count.
# kubectl condo quota gives this scope to the quotas that you have.
apiVersion: v1
kind: ResourceQuota
metadata:
  name: shared
  namespace: vision
spec:
  hard:
    requests.nvidia.com/gpu: "4"
  scopeSelector:
    matchExpressions:
      - scopeName: PriorityClass
        operator: NotIn
        values: [spot-low-priority, condo-owner-low, condo-owner, condo-owner-high]

# An admin bounds how much one namespace may borrow. The scope matches pods with the spot label too,
# because Condo gives them the class before quotas are checked.
apiVersion: v1
kind: ResourceQuota
metadata:
  name: spot
  namespace: chemistry
spec:
  hard:
    pods: "50"
    requests.cpu: "64"
    requests.memory: 256Gi
    requests.nvidia.com/gpu: "4"
  scopeSelector:
    matchExpressions:
      - scopeName: PriorityClass
        operator: In
        values: [spot-low-priority]

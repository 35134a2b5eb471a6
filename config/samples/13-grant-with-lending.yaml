# Makes lending a condition: guests may stay for at least 4 hours, and the nodes are reserved for at most 20 a week.
apiVersion: kubecondo.io/v1alpha1
kind: NodeGrant
metadata:
  name: subsidised
spec:
  nodeNames: [gpu-9]
  namespaces: [vision]
  limits:
    lending:
      minRunSeconds: 14400
      maxReservedHoursPerWeek: 20

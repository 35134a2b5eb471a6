# Taints every worker that is not marked as the site's own. Label the shared nodes BEFORE you apply it:
#
#   kubectl label node shared-1 node-restriction.kubernetes.io/site=central
#
# It names no namespace, so its nodes run only spot pods until another grant gives them an owner.
apiVersion: kubecondo.io/v1alpha1
kind: NodeGrant
metadata:
  name: external
  # If it takes most of the shared nodes, confirm it with at least the number that it covers.
  annotations: {kubecondo.io/confirm-nodes: "20"}
spec:
  nodeSelector:
    matchExpressions:
      # No kubelet may set a label with this prefix, so no node can exempt itself.
      - key: node-restriction.kubernetes.io/site
        operator: DoesNotExist

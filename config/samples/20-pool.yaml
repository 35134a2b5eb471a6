# Claims every node that is granted to vision, and lends idle time. Its id is vision.gpus.
apiVersion: kubecondo.io/v1alpha1
kind: DedicatedNodePool
metadata:
  name: gpus
  namespace: vision
spec:
  # The lab's own machines first, and the shared ones when those are full.
  placement:
    affinity: Overflow

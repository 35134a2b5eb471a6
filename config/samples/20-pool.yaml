# Claims every node that is granted to vision, and lends idle time. Its id is vision.gpus.
apiVersion: kubecondo.io/v1alpha1
kind: DedicatedNodePool
metadata:
  name: gpus
  namespace: vision
spec: {}
